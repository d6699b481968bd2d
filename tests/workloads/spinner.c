// SPDX-License-Identifier: BSD-2-Clause
/* A Python extension for 3.9 and later. With -DEMBED, a program that loads libpython. */
#ifndef FULL_API
#define Py_LIMITED_API 0x03090000
#endif
#include <Python.h>

#include "work.h"

#ifdef EMBED

int main(int argc, char **argv)
{
	return Py_BytesMain(argc, argv);
}

#else

FRAME void spin_in_c(double seconds)
{
	burn(seconds);
}

/* spin(seconds, release_gil) */
static PyObject *spinner_spin(PyObject *module, PyObject *arguments)
{
	double seconds;
	int release;

	(void)module;
	if (!PyArg_ParseTuple(arguments, "dp", &seconds, &release))
		return NULL;

	PyThreadState *state = release ? PyEval_SaveThread() : NULL;

	spin_in_c(seconds);
	if (state)
		PyEval_RestoreThread(state);
	return Py_BuildValue("");
}

/* call(function) */
static PyObject *spinner_call(PyObject *module, PyObject *function)
{
	PyObject *result = PyObject_CallObject(function, NULL);

	(void)module;
	NO_TAIL_CALL();
	return result;
}

static PyMethodDef methods[] = {
	{ "spin", spinner_spin, METH_VARARGS, NULL },
	{ "call", spinner_call, METH_O, NULL },
	{},
};

PyMODINIT_FUNC PyInit_spinner(void);

PyMODINIT_FUNC PyInit_spinner(void)
{
	static PyModuleDef module = { PyModuleDef_HEAD_INIT, .m_name = "spinner",
				      .m_methods = methods };

	return PyModule_Create(&module);
}

#endif
