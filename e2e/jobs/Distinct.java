import java.util.ArrayList;
import org.apache.spark.api.java.JavaSparkContext;

/** A JVM job with a shuffle. Janino, which every Spark ships, compiles it in the driver: no generics. */
public class Distinct {
    public static void main(String[] args) {
        ArrayList remainders = new ArrayList();
        for (int n = 0; n < 1000; n++) {
            remainders.add(Integer.valueOf(n % Integer.parseInt(args[0])));
        }
        JavaSparkContext sc = new JavaSparkContext();
        System.out.println("RESULT " + sc.parallelize(remainders, 4).distinct().count());
        sc.stop();
    }
}
