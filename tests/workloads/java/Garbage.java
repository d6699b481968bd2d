import java.lang.management.ManagementFactory;

/** Garbage MEGABYTES: allocates in three ways, and prints the bytes that the JVM counted for each. */
public class Garbage {
    static volatile Object kept;

    static class Point {
        long x, y, z;
    }

    static void points(long bytes) {
        for (long i = 0; i < bytes / 40; i++) kept = new Point();
    }

    static void buffers(long bytes) {
        for (long i = 0; i < bytes / 1000; i++) kept = new byte[1000];
    }

    static void tables(long bytes) {
        for (long i = 0; i < bytes / 4000000; i++) kept = new String[1000000][];
    }

    static long allocated() {
        return ((com.sun.management.ThreadMXBean) ManagementFactory.getThreadMXBean())
                .getThreadAllocatedBytes(Thread.currentThread().getId());
    }

    public static void main(String[] arguments) throws Exception {
        long bytes = Long.parseLong(arguments[0]) * 1000000;

        allocated();
        System.out.println("ready");
        System.in.read();

        long start = allocated();
        points(bytes);
        long afterPoints = allocated();
        buffers(bytes);
        long afterBuffers = allocated();
        tables(bytes);
        System.out.printf(
                "[%d, %d, %d]%n",
                afterPoints - start, afterBuffers - afterPoints, allocated() - afterBuffers);
    }
}
