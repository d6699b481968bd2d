// SPDX-License-Identifier: BSD-2-Clause
import java.io.DataInputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

/**
 * Unloading SECONDS [keep]: keeps making a class, running it and having it collected. The classes
 * differ only in a number in their own and their method's name, so each takes the place of an earlier
 * one. Class N is called by the method via(N % 5). With "keep", the classes stay, and only their
 * compiled code can make way.
 */
public class Unloading {
    public static class Made0000000 implements Runnable {
        public void run() {
            for (int i = 0; i < 600; i++) work0000000();
        }

        static void work0000000() {
            long value = System.identityHashCode(null);

            for (int i = 0; i < 2000; i++) value = value * value + 1;
            sink = value;
        }

        static long sink;
    }

    static class Loader extends ClassLoader {
        Runnable make(String text) throws Exception {
            byte[] bytes = text.getBytes(StandardCharsets.ISO_8859_1);

            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static List<Runnable> kept;

    static void via0(Runnable made) { made.run(); }

    static void via1(Runnable made) { made.run(); }

    static void via2(Runnable made) { made.run(); }

    static void via3(Runnable made) { made.run(); }

    static void via4(Runnable made) { made.run(); }

    static void makeAndRun(String template, int number) throws Exception {
        Runnable made = new Loader().make(template.replace("0000000", String.valueOf(number)));

        if (kept != null) kept.add(made);
        if (number % 5 == 0) via0(made);
        if (number % 5 == 1) via1(made);
        if (number % 5 == 2) via2(made);
        if (number % 5 == 3) via3(made);
        if (number % 5 == 4) via4(made);
    }

    public static void main(String[] arguments) throws Exception {
        DataInputStream file =
                new DataInputStream(Unloading.class.getResourceAsStream("Unloading$Made0000000.class"));
        byte[] bytes = new byte[file.available()];
        double seconds = Double.parseDouble(arguments[0]);

        file.readFully(bytes);
        if (arguments.length > 1) kept = new ArrayList<>();
        for (int number = 1000000; Work.cpuSeconds() < seconds; number++) {
            makeAndRun(new String(bytes, StandardCharsets.ISO_8859_1), number);
            System.gc();
        }
        System.out.println(
                java.lang.management.ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
