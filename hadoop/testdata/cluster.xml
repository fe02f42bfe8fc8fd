<?xml version="1.0"?>
<configuration>
  <!-- Hadoop's own memory checks, which the mini cluster would switch off -->
  <property><name>yarn.minicluster.control-resource-monitoring</name><value>true</value></property>
  <property><name>mapreduce.minicluster.control-resource-monitoring</name><value>true</value></property>
  <property><name>yarn.nodemanager.pmem-check-enabled</name><value>true</value></property>
  <property><name>yarn.nodemanager.vmem-check-enabled</name><value>true</value></property>
  <!-- Room for the master and two tasks of 2 GiB -->
  <property><name>yarn.minicluster.yarn.nodemanager.resource.memory-mb</name><value>3072</value></property>
  <property><name>yarn.scheduler.minimum-allocation-mb</name><value>512</value></property>
  <property><name>yarn.scheduler.capacity.root.queues</name><value>default</value></property>
  <property><name>yarn.scheduler.capacity.root.default.capacity</name><value>100</value></property>
  <property><name>yarn.scheduler.capacity.maximum-am-resource-percent</name><value>1</value></property>
  <property><name>yarn.scheduler.capacity.node-locality-delay</name><value>0</value></property>
  <property><name>yarn.app.mapreduce.am.resource.mb</name><value>1024</value></property>
  <property><name>yarn.app.mapreduce.am.command-opts</name><value>-Xmx256m -XX:CompressedClassSpaceSize=128m -XX:ReservedCodeCacheSize=64m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote</value></property>
  <property><name>mapreduce.map.memory.mb</name><value>2048</value></property>
  <property><name>mapreduce.reduce.memory.mb</name><value>2048</value></property>
  <property><name>mapreduce.job.reduce.slowstart.completedmaps</name><value>1</value></property>
  <property><name>mapreduce.map.speculative</name><value>false</value></property>
  <property><name>mapreduce.reduce.speculative</name><value>false</value></property>
  <property><name>yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage</name><value>99</value></property>
  <!-- Short waits -->
  <property><name>yarn.resourcemanager.nodemanagers.heartbeat-interval-ms</name><value>100</value></property>
  <property><name>yarn.app.mapreduce.am.scheduler.heartbeat.interval-ms</name><value>100</value></property>
  <property><name>mapreduce.client.completion.pollinterval</name><value>200</value></property>
  <property><name>mapreduce.client.progressmonitor.pollinterval</name><value>200</value></property>
  <property><name>dfs.replication</name><value>1</value></property>
  <property><name>mapreduce.reduce.shuffle.maxfetchfailures</name><value>1</value></property>
  <property><name>mapreduce.reduce.shuffle.retry-delay.max.ms</name><value>200</value></property>
  <property><name>mapreduce.reduce.shuffle.fetch.retry.enabled</name><value>false</value></property>
  <!-- Task JVMs that start quickly. The benchmark clears these. -->
  <property><name>mapreduce.admin.map.child.java.opts</name><value>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote</value></property>
  <property><name>mapreduce.admin.reduce.child.java.opts</name><value>-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote</value></property>
</configuration>
