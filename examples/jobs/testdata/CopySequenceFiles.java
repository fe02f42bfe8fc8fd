import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.util.ReflectionUtils;

/** Prints each SequenceFile as text, and writes a copy of it with Hadoop's own writer. */
public class CopySequenceFiles {
  public static void main(String[] args) throws Exception {
    Configuration conf = new Configuration();
    for (String name : args) {
      try (SequenceFile.Reader in = new SequenceFile.Reader(conf, SequenceFile.Reader.file(new Path(name)));
          SequenceFile.Writer out = SequenceFile.createWriter(conf,
              SequenceFile.Writer.file(new Path(name + ".copy")),
              SequenceFile.Writer.keyClass(in.getKeyClass()),
              SequenceFile.Writer.valueClass(in.getValueClass()),
              SequenceFile.Writer.compression(in.getCompressionType(), in.getCompressionCodec()))) {
        Writable key = (Writable) ReflectionUtils.newInstance(in.getKeyClass(), conf);
        Writable value = (Writable) ReflectionUtils.newInstance(in.getValueClass(), conf);
        StringBuilder text = new StringBuilder();
        while (in.next(key, value)) {
          text.append(key).append('\t').append(value).append('\n');
          out.append(key, value);
        }
        System.out.write(text.toString().getBytes("UTF-8"));
        System.out.flush();
      }
    }
  }
}
