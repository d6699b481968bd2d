// SPDX-License-Identifier: BSD-2-Clause

/**
 * Inlined long|int SECONDS: spends 50, 30 and 20% in three loops, which the compiler inlines into
 * one caller. It puts a safepoint poll in a loop that counts in a long. In one that counts in an
 * int, it puts none under the serial collector. The decoy has a poll, but takes next to no time.
 */
public class Inlined {
    static long result;
    static int rounds = 20;

    static long half(long value) {
        for (long left = 5L * rounds << 1; left != 0; left = left - 1 & -2) value = value * value + 1;
        return value;
    }

    static long threeTenths(long value) {
        for (long left = 3L * rounds << 1; left != 0; left = left - 1 & -2) value = value * value + 3;
        return value;
    }

    static long oneFifth(long value) {
        for (long left = 2L * rounds << 1; left != 0; left = left - 1 & -2) value = value * value + 5;
        return value;
    }

    static long counted(long value, int count) {
        for (int i = 0; i < count; i++) value = value * value + 7;
        return value;
    }

    static long countedHalf(long value) { return counted(value, 5 * rounds); }

    static long countedThreeTenths(long value) { return counted(value, 3 * rounds); }

    static long countedOneFifth(long value) { return counted(value, 2 * rounds); }

    static long decoy(long value) {
        for (long left = (value & 6) + 2; left != 0; left = left - 1 & -2) value += left;
        return value;
    }

    static void withPolls() {
        for (int i = 0; i < 2; i++) result = oneFifth(threeTenths(half(result)));
    }

    static void withoutPolls() {
        for (int i = 0; i < 2; i++)
            result = decoy(countedOneFifth(countedThreeTenths(countedHalf(result))));
    }

    public static void main(String[] arguments) throws Exception {
        Runnable work = arguments[0].equals("long") ? Inlined::withPolls : Inlined::withoutPolls;

        Work.warmUp(work);
        rounds = 1000000;
        Work.repeat(work, arguments[1]);
    }
}
