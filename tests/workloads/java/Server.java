// SPDX-License-Identifier: BSD-2-Clause
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.URL;
import java.security.MessageDigest;
import java.util.Base64;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.zip.GZIPOutputStream;

/** Server REQUESTS: the JDK's HTTP server on loopback, with four clients that keep it busy. */
public class Server {
    static byte[] page(String query) throws Exception {
        Random random = new Random(query.replaceAll("[^0-9]+", "").hashCode());
        Map<String, Integer> stock = new TreeMap<>();

        for (int i = 0; i < 40; i++)
            stock.merge(String.format("item-%03d", random.nextInt(200)), i, Integer::sum);

        String text =
                stock.entrySet().stream()
                        .map(entry -> '"' + entry.getKey() + "\": " + entry.getValue())
                        .collect(Collectors.joining(", ", "{", "}"));
        ByteArrayOutputStream packed = new ByteArrayOutputStream();

        try (OutputStream gzip = new GZIPOutputStream(packed)) {
            byte[] digest = MessageDigest.getInstance("SHA-256").digest(text.getBytes("UTF-8"));

            gzip.write(text.getBytes("UTF-8"));
            gzip.write(Base64.getEncoder().encode(digest));
        }
        return packed.toByteArray();
    }

    static void answer(HttpExchange exchange) throws IOException {
        try (OutputStream body = exchange.getResponseBody()) {
            byte[] page = page(exchange.getRequestURI().getQuery());

            exchange.sendResponseHeaders(200, page.length);
            body.write(page);
        } catch (Exception error) {
            throw new IOException(error);
        }
    }

    static void ask(InetSocketAddress server, AtomicLong left) {
        byte[] buffer = new byte[4096];

        for (long number; (number = left.decrementAndGet()) >= 0; ) {
            try {
                String host = server.getHostString(), query = "n=" + number;
                URL url = new URI("http", null, host, server.getPort(), "/", query, null).toURL();

                try (InputStream body = url.openConnection(java.net.Proxy.NO_PROXY).getInputStream()) {
                    while (body.read(buffer) >= 0) {}
                }
            } catch (Exception error) {
                error.printStackTrace();
                System.exit(1);
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("sun.net.httpserver.nodelay", "true");

        HttpServer server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        AtomicLong left = new AtomicLong(Long.parseLong(arguments[0]));
        Thread[] clients = new Thread[4];

        server.createContext("/", Server::answer);
        server.setExecutor(Executors.newFixedThreadPool(4));
        server.start();
        for (int i = 0; i < clients.length; i++)
            (clients[i] = new Thread(() -> ask(server.getAddress(), left))).start();
        for (Thread client : clients) client.join();
        System.exit(0);
    }
}
