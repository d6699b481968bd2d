// SPDX-License-Identifier: BSD-2-Clause
import java.util.Scanner;

/**
 * Timed LIBRARY: for each empty line of input, makes some of the server's pages and prints how long
 * that took. Any other line is a command for async-profiler, whose library that is.
 */
public class Timed {
    static void tellPeer(String library, String command) throws Exception {
        Class<?> peer = Class.forName("one.profiler.AsyncProfiler");

        peer.getMethod("execute", String.class)
                .invoke(peer.getMethod("getInstance", String.class).invoke(null, library), command);
    }

    public static void main(String[] arguments) throws Exception {
        for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) {
            String command = input.nextLine();

            if (!command.isEmpty()) {
                tellPeer(arguments[0], command);
                continue;
            }

            long start = System.nanoTime();

            for (int i = 0; i < 500; i++) Work.sink += Server.page("n=" + i).length;
            System.out.println((System.nanoTime() - start) / 1e9);
        }
    }
}
