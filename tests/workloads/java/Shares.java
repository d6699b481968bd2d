// SPDX-License-Identifier: BSD-2-Clause

/**
 * Shares SECONDS: spends 50, 30 and 20% in three methods, prints what each really took, and waits
 * for the end of its input. One call site for all three keeps them from being inlined.
 */
public class Shares {
    interface Task {
        long run(long value, int rounds);
    }

    static class Half implements Task {
        public long run(long value, int rounds) {
            while (rounds-- > 0) value = value * value + 1;
            return value;
        }
    }

    static class ThreeTenths implements Task {
        public long run(long value, int rounds) {
            while (rounds-- > 0) value = value * value + 3;
            return value;
        }
    }

    static class OneFifth implements Task {
        public long run(long value, int rounds) {
            while (rounds-- > 0) value = value * value + 5;
            return value;
        }
    }

    static long result;

    static double burn(Task task, int rounds, double seconds) {
        double start = Work.cpuSeconds();
        do result = task.run(result, rounds);
        while (Work.cpuSeconds() < start + seconds);
        return Work.cpuSeconds() - start;
    }

    public static void main(String[] arguments) throws Exception {
        Task[] tasks = {new Half(), new ThreeTenths(), new OneFifth()};
        double[] shares = {0.5, 0.3, 0.2}, spent = new double[3];
        double seconds = Double.parseDouble(arguments[0]);

        for (int i = 0; i < 3000; i++) spent[i % 3] += burn(tasks[i % 3], 100, 0);
        for (int i = 0; i < 30; i++)
            spent[i % 3] += burn(tasks[i % 3], 200000, seconds * shares[i % 3] / 10);
        System.out.println(java.util.Arrays.toString(spent));
        System.in.read();
    }
}
