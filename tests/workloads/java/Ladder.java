// SPDX-License-Identifier: BSD-2-Clause
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/**
 * Ladder: calls rung0(), which calls rung1(), and so on, until it is killed. The rungs do next to
 * nothing, so most samples land in prologues, epilogues, stubs and adapters. Each rung makes its
 * call in another way. It prints a line once the compilers have had a reason to start.
 */
public class Ladder {
    interface Step {
        long rung2(long value) throws Throwable;
    }

    abstract static class Base implements Step {
        abstract long rung3(long value) throws Throwable;
    }

    // With three classes, the calls go through itable and vtable stubs.
    static class A extends Base {
        public long rung2(long value) throws Throwable { return pick(value + 1).rung3(value) + 1; }
        long rung3(long value) throws Throwable { return rung4(value) + 1; }
    }

    static class B extends Base {
        public long rung2(long value) throws Throwable { return pick(value + 2).rung3(value) + 2; }
        long rung3(long value) throws Throwable { return rung4(value) + 2; }
    }

    static class C extends Base {
        public long rung2(long value) throws Throwable { return pick(value + 3).rung3(value) + 3; }
        long rung3(long value) throws Throwable { return rung4(value) + 3; }
    }

    static class Stop extends Exception {
        Stop() { super(null, null, false, false); }
    }

    static final Base[] STEPS = {new A(), new B(), new C(), new A()};
    static final int THROW_MASK = Integer.getInteger("calls.per.throw", 256) - 1;
    static final Stop STOP = new Stop();
    static long sum;
    static MethodHandle handle;
    static Object[] kept = new Object[64];

    static Base pick(long value) { return STEPS[(int) value & 3]; }

    static long rung0(long value) throws Throwable { return rung1(value) + 1; }

    static long rung1(long value) throws Throwable { return ((Step) pick(value)).rung2(value) + 1; }

    static long rung4(long value) throws Throwable { return (long) handle.invokeExact(value) + 1; }

    // The last arguments go on the stack.
    static long rung5(long value) throws Throwable {
        return rung6(value, 1, 2, 3, 4, 5, 6, 7, 8, 9) + 1;
    }

    static synchronized long rung6(
            long value, int a, int b, int c, int d, int e, int f, int g, int h, int i) {
        try {
            return rung7(value + a + b + c + d + e + f + g + h + i);
        } catch (Stop stop) {
            return 0;
        }
    }

    static long rung7(long value) throws Stop {
        Object[] copy = new Object[8 + (int) (value & 7)];

        System.arraycopy(kept, 0, copy, 0, copy.length);
        kept[(int) value & 63] = (value & 64) == 0 ? STOP : new long[1];
        if ((value & THROW_MASK) == 0) throw STOP;
        return rung8(copy, value);
    }

    static long rung8(Object[] copy, long value) { return value + copy.length; }

    public static void main(String[] arguments) throws Throwable {
        MethodType type = MethodType.methodType(long.class, long.class);

        handle = MethodHandles.lookup().findStatic(Ladder.class, "rung5", type);
        for (long value = 0; ; value++) {
            if (value == 30000) System.out.println("ready");
            sum += rung0(value);
        }
    }
}
