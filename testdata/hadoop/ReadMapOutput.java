package org.apache.hadoop.mapreduce.task.reduce; // InMemoryMapOutput is private to this package.

import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapred.IFile;
import org.apache.hadoop.mapred.IndexRecord;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapred.SpillRecord;
import org.apache.hadoop.mapred.TaskAttemptID;

/**
 * Reads map outputs in both of the ways that a reducer does. The arguments are pairs of a codec and
 * a FILE. The records go to FILE.disk and FILE.memory, each as an int32 partition and then a key
 * and a value with int32 lengths. A failure is printed, and the other files are still read.
 */
public final class ReadMapOutput {
  private static final JobConf CONF = new JobConf();
  private static final TaskAttemptID TASK = TaskAttemptID.forName("attempt_1_0001_r_000000_0");

  private ReadMapOutput() {}

  public static void main(String[] args) {
    for (int i = 0; i < args.length; i += 2) {
      CompressionCodec codec = new CompressionCodecFactory(CONF).getCodecByName(args[i]);
      for (String way : new String[] {"disk", "memory"}) {
        try {
          read(args[i + 1], codec, way);
        } catch (IOException | RuntimeException | InternalError e) {
          System.out.println(args[i + 1] + ", " + way + ": " + e);
        }
      }
    }
  }

  private static void read(String file, CompressionCodec codec, String way) throws IOException {
    SpillRecord index = new SpillRecord(new Path(file + ".index"), CONF);
    try (DataOutputStream out = new DataOutputStream(new BufferedOutputStream(new FileOutputStream(file + "." + way)))) {
      for (int partition = 0; partition < index.size(); partition++) {
        IndexRecord segment = index.getIndex(partition);
        try (FSDataInputStream in = FileSystem.getLocal(CONF).getRaw().open(new Path(file))) {
          in.seek(segment.startOffset);
          IFile.Reader<?, ?> reader = way.equals("disk")
              ? new IFile.Reader<>(CONF, in, segment.partLength, codec, null)
              : fetch(in, segment, codec);
          DataInputBuffer field = new DataInputBuffer();
          while (reader.nextRawKey(field)) {
            out.writeInt(partition);
            write(out, field);
            reader.nextRawValue(field);
            write(out, field);
          }
          reader.close(); // Verifies the checksum of a segment on disk.
        }
      }
    }
  }

  private static IFile.Reader<?, ?> fetch(FSDataInputStream in, IndexRecord segment, CompressionCodec codec)
      throws IOException {
    int size = Math.toIntExact(segment.rawLength);
    InMemoryMapOutput<?, ?> output = new InMemoryMapOutput<>(CONF, TASK, null, size, codec, true);
    output.shuffle(null, in, segment.partLength, size, ShuffleClientMetrics.create(TASK, CONF), Reporter.NULL);
    // The fetcher reads the next map's header from the same stream.
    if (in.getPos() != segment.startOffset + segment.partLength) {
      throw new IOException("the fetch stopped at " + in.getPos() + ", short of the segment's end");
    }
    return new InMemoryReader<>(null, TASK, output.getMemory(), 0, size, CONF);
  }

  private static void write(DataOutputStream out, DataInputBuffer field) throws IOException {
    int length = field.getLength() - field.getPosition();
    out.writeInt(length);
    out.write(field.getData(), field.getPosition(), length);
  }
}
