import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** One thread holds a lock for long, again and again, and another wants it. */
public class Contended {
    static final ReentrantLock lock = new ReentrantLock();
    static final Semaphore isHeld = new Semaphore(0), hasHadTurn = new Semaphore(0);

    static void hold() {
        lock.lock();
        isHeld.release();
        LockSupport.parkNanos(30_000_000);
        lock.unlock();
    }

    static void want() {
        lock.lock();
        lock.unlock();
    }

    public static void main(String[] arguments) {
        Runnable holder =
                () -> {
                    for (int i = 0; i < 50; i++) {
                        hold();
                        hasHadTurn.acquireUninterruptibly();
                    }
                };

        new Thread(holder, "holder").start();
        for (int i = 0; i < 50; i++) {
            isHeld.acquireUninterruptibly();
            want();
            hasHadTurn.release();
        }
    }
}
