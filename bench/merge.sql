-- What "ibprof merge --rebuild" does, for a session whose samples are all good:
-- deltas, host sums and the session's series. It leaves out the statistics, the
-- quality marks and the reports, and writes one file a table.
SET preserve_insertion_order = false;

CREATE TEMP TABLE deltas AS
SELECT host, device, port,
       date_trunc('second', lag(time::TIMESTAMP) OVER w) AS time,
       elapsed_us - lag(elapsed_us) OVER w AS duration_us,
       4 * (xmit_words - lag(xmit_words) OVER w)::BIGINT AS xmit_bytes,
       4 * (rcv_words - lag(rcv_words) OVER w)::BIGINT AS rcv_bytes,
       (xmit_packets - lag(xmit_packets) OVER w)::BIGINT AS xmit_packets,
       (rcv_packets - lag(rcv_packets) OVER w)::BIGINT AS rcv_packets,
       (xmit_wait_ticks - lag(xmit_wait_ticks) OVER w)::BIGINT AS xmit_wait_ticks
FROM 'session/hosts/*/samples-*.parquet'
WHERE counter IS NULL
WINDOW w AS (PARTITION BY host, device, port ORDER BY seq)
QUALIFY duration_us IS NOT NULL;

CREATE TEMP TABLE sums AS
SELECT host, time, max(duration_us) AS duration_us,
       sum(xmit_bytes)::BIGINT AS xmit_bytes, sum(rcv_bytes)::BIGINT AS rcv_bytes,
       sum(xmit_packets)::BIGINT AS xmit_packets, sum(rcv_packets)::BIGINT AS rcv_packets,
       sum(xmit_wait_ticks)::BIGINT AS xmit_wait_ticks
FROM deltas
GROUP BY host, time;

COPY (FROM deltas UNION ALL BY NAME FROM sums) TO 'duck-aggregate.parquet' (COMPRESSION zstd, COMPRESSION_LEVEL 1);

COPY (
    SELECT time, metric, count(*) AS hosts, sum(amount)::BIGINT AS sum, avg(rate) AS mean_per_second,
           min(rate) AS least_per_second, max(rate) AS greatest_per_second
    FROM (SELECT *, amount * 1e6 / duration_us AS rate
          FROM (UNPIVOT sums ON xmit_bytes, rcv_bytes, xmit_packets, rcv_packets, xmit_wait_ticks AS xmit_wait INTO NAME metric VALUE amount))
    GROUP BY time, metric
) TO 'duck-session.parquet' (COMPRESSION zstd, COMPRESSION_LEVEL 1);
