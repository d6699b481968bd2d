// SPDX-License-Identifier: BSD-2-Clause
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** What the workloads share. */
class Work {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static volatile long sink;

    static double cpuSeconds() {
        return CLOCK.getCurrentThreadCpuTime() / 1e9;
    }

    /** Under -Xbatch, the last tier has compiled the work by the end of this. */
    static void warmUp(Runnable work) {
        for (int i = 0; i < 30000; i++) work.run();
    }

    /** Does the work for that much of the thread's CPU time. */
    static void repeat(Runnable work, String seconds) {
        double end = cpuSeconds() + Double.parseDouble(seconds);

        while (cpuSeconds() < end) work.run();
    }

    static void spin(int rounds) {
        long value = sink;

        while (rounds-- > 0) value = value * value + 1;
        sink = value;
    }

    static void spin() {
        spin(100000);
    }
}
