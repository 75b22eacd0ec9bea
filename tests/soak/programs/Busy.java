import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.nio.channels.Selector;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListSet;

/** Works in threads and pipes until its input ends, and prints each distinct result. */
public class Busy {
    static final Set<String> results = new ConcurrentSkipListSet<>();
    static volatile boolean ending;

    /** The virtual machine catches a null reference by a fault. */
    static String compute() {
        List<String> rows = new ArrayList<>();
        int caught = 0, length = 0;
        for (int number = 0; number < 3000; number++)
            rows.add(number % 1000 == 0 ? null : "x".repeat(number % 700));
        for (String row : rows) {
            try {
                length += row.length();
            } catch (NullPointerException expected) {
                caught++;
            }
        }
        return rows.hashCode() + " " + length + " " + caught;
    }

    static String stream() throws Exception {
        Pipe pipe = Pipe.open();
        try (var sink = pipe.sink(); var source = pipe.source()) {
            var sent = new CompletableFuture<Integer>();
            start(() -> sent.complete(sink.write(ByteBuffer.allocate(300_000))));
            for (ByteBuffer all = ByteBuffer.allocate(300_000); all.hasRemaining();)
                source.read(all);
            return "sent " + sent.get();
        }
    }

    static String select() throws Exception {
        try (Selector selector = Selector.open()) {
            return "selected " + selector.select(10);
        }
    }

    static Thread start(Callable<?> work) {
        Thread thread = new Thread(() -> {
            try {
                work.call();
            } catch (Exception failure) {
                results.add(failure.toString());
            }
        });
        thread.start();
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        List<Thread> threads = new ArrayList<>();
        for (var work : List.<Callable<String>>of(Busy::compute, Busy::stream, Busy::select))
            threads.add(start(() -> {
                do {
                    results.add(work.call());
                    Thread.sleep(10);
                } while (!ending);
                return null;
            }));
        System.out.println("ready");
        System.in.readAllBytes();
        ending = true;
        for (Thread thread : threads)
            thread.join();
        results.forEach(System.out::println);
    }
}
