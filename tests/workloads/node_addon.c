// SPDX-License-Identifier: BSD-2-Clause
/* The add-on of node/scenes.js. Node-API is a stable ABI, so this needs none of its headers. */
#include <stddef.h>
#include <stdint.h>

typedef void *callback_fn(void *env, void *call);

int napi_get_cb_info(void *env, void *call, size_t *count, void **arguments, void **self,
		     void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void *const *arguments,
		       void **result);
int napi_create_function(void *env, const char *name, size_t length, callback_fn *callback,
			 void *data, void **result);
int napi_set_named_property(void *env, void *object, const char *name, void *value);
void *napi_register_module_v1(void *env, void *exports);

static volatile uint64_t sink;

static __attribute__((noinline)) void spin_in_c(void)
{
	for (int i = 0; i < 100000; i++)
		sink = sink * sink + 1;
}

static void *call_c(void *env, void *call)
{
	size_t count = 1;
	void *back, *self, *result = NULL;

	napi_get_cb_info(env, call, &count, &back, &self, NULL);
	spin_in_c();
	napi_call_function(env, self, back, 0, NULL, &result);
	return result;
}

void *napi_register_module_v1(void *env, void *exports)
{
	void *function;

	napi_create_function(env, "callC", SIZE_MAX, call_c, NULL, &function);
	napi_set_named_property(env, exports, "callC", function);
	return exports;
}
