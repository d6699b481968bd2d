// SPDX-License-Identifier: BSD-2-Clause
import java.util.concurrent.locks.LockSupport;

/** Scenes NAME SECONDS: spins in Work.spin(), at the end of the chain of calls that NAME sets up. */
public class Scenes {
    static String seconds;

    static void spin() {
        Work.repeat(Work::spin, seconds);
    }

    // While Shape has one class, its callers assume so. Loading another makes their code invalid.
    static class Shape {
        int sides() { return 3; }
    }

    static class Square extends Shape {
        int sides() { return 4; }
    }

    static Shape shape = new Shape();

    static void loadAndSpin(int due) throws Exception {
        if (due == 0) return;
        Class.forName("Scenes$Square");
        spin();
    }

    static int helper(int due) throws Exception {
        int sides = shape.sides();

        loadAndSpin(due); // helper's call
        return sides;
    }

    static int deoptimised(int due) throws Exception {
        int sides = shape.sides();

        return sides + helper(due); // deoptimised's call
    }

    // It is called once, so it can be compiled only by replacing its frame in the loop.
    static void replaced() throws Exception {
        for (int i = 0; i <= 200000; i++) helper(i / 200000); // replaced's call
    }

    static native void callC(int depth, int rounds);

    static void calledFromC(int depth, int rounds) {
        if (depth > 0) callC(depth - 1, rounds);
        else Work.spin(rounds);
    }

    static void afterParking() {
        LockSupport.parkNanos(1000000);
        virtualLeaf();
    }

    // A virtual thread has no CPU clock, and the wall clock would give a busy machine few samples.
    static void virtualLeaf() {
        for (int i = 0; i < 5000 * Double.parseDouble(seconds); i++) Work.spin();
    }

    static void descend(int depth) {
        if (depth > 0) descend(depth - 1);
        else afterParking();
    }

    static void virtualRoot() {
        virtualLeaf();
        descend(20);
    }

    static void \uD835\uDC9Cgr\u00f6\u00dfe() {
        spin();
    }

    public static void main(String[] arguments) throws Exception {
        seconds = arguments[1];
        switch (arguments[0]) {
            case "announced":
                System.out.println("ready");
                spin();
                break;
            case "deoptimised":
                for (int i = 0; i <= 30000; i++) deoptimised(i / 30000);
                break;
            case "replaced":
                replaced();
                break;
            case "jni":
                System.load(arguments[2]);
                Work.repeat(() -> callC(1, 20000), seconds);
                break;
            case "lambda":
                // A lambda's number counts those that were made before it.
                if (arguments.length > 2) ((Runnable) () -> {}).run();
                ((Runnable) () -> \uD835\uDC9Cgr\u00f6\u00dfe()).run();
                break;
            case "virtual":
                Object thread =
                        Thread.class
                                .getMethod("startVirtualThread", Runnable.class)
                                .invoke(null, (Runnable) Scenes::virtualRoot);
                ((Thread) thread).join();
                break;
            default:
                throw new IllegalArgumentException(arguments[0]);
        }
    }
}
