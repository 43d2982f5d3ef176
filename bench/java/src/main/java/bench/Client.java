package bench;

/** One instance of a lock library, with its own connections. Any number of threads may use it. */
interface Client {
    /** Waits for the lock for as long as it takes. The same thread must run the result, which releases the lock. */
    Runnable acquire(String name) throws InterruptedException;
}
