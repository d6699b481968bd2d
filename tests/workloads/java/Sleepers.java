// SPDX-License-Identifier: BSD-2-Clause
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.concurrent.SynchronousQueue;

/**
 * Sleepers: starts threads that wait for ever, each in its own way, under compiled, inlined and
 * interpreted frames. It prints a line, and then takes short naps until it is killed.
 */
public class Sleepers {
    interface Wait {
        void run() throws Exception;
    }

    static final Object HELD = new Object(), SILENT = new Object();

    static int inner(Wait wait) throws Exception {
        wait.run();
        return 1;
    }

    static int outer(Wait wait) throws Exception {
        return inner(wait) + 1;
    }

    static void start(String name, Wait wait) {
        new Thread(
                        () -> {
                            try {
                                outer(wait);
                            } catch (Exception error) {
                                throw new IllegalStateException(error);
                            }
                        },
                        name)
                .start();
    }

    static void nap() throws Exception {
        Thread.sleep(2);
    }

    public static void main(String[] arguments) throws Exception {
        Wait[] brief = {() -> {}, () -> Work.sink++, () -> Work.sink--};
        ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());

        for (int i = 0; i < 30000; i++) outer(brief[i % 3]);
        synchronized (HELD) {
            start("in-sleep", () -> Thread.sleep(Integer.MAX_VALUE));
            start("in-wait", () -> { synchronized (SILENT) { while (true) SILENT.wait(); } });
            start("in-park", () -> new SynchronousQueue<Object>().take());
            start("in-monitor", () -> { synchronized (HELD) { Work.sink++; } });
            start("in-accept", socket::accept);
            System.out.println("ready");
            while (true) outer(Sleepers::nap);
        }
    }
}
