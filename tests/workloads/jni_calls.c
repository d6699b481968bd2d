// SPDX-License-Identifier: BSD-2-Clause
/* The native method of java/Scenes.java. */
#include <jni.h>
#include <stdint.h>

static volatile uint64_t sink;

static __attribute__((noinline)) void spin_in_c(int rounds)
{
	while (rounds--)
		sink = sink * sink + 1;
}

JNIEXPORT void Java_Scenes_callC(JNIEnv *jvm, jclass scenes, jint depth, jint rounds);

JNIEXPORT void Java_Scenes_callC(JNIEnv *jvm, jclass scenes, jint depth, jint rounds)
{
	jmethodID back = (*jvm)->GetStaticMethodID(jvm, scenes, "calledFromC", "(II)V");

	if (!depth)
		spin_in_c(rounds);
	(*jvm)->CallStaticVoidMethod(jvm, scenes, back, depth, rounds);
	sink++;
}
