-- A query on each line.
SELECT * FROM mixed;
SELECT * EXCEPT (rate), o.*, (K), CAST(rate AS DOUBLE), 1 AS `a b` FROM Other o WHERE o.k > 1 ORDER BY s
SELECT m.plan.price, plan.interval, mixed_k FROM (SELECT *, k AS mixed_k FROM mixed) AS m
WITH a AS (SELECT k FROM other), other (n) AS (SELECT k + 1 FROM a) SELECT * FROM other, a
SELECT o.k, m.k AS own, d FROM other o JOIN mixed m ON o.s = m.i AND o.rate < m.m
SELECT a.k, b.k AS right_k, s FROM other a LEFT JOIN other b USING (s) JOIN mixed USING (s)
SELECT a.k, b.k AS other_k FROM mixed a JOIN mixed b ON a.d = date(b.t) OR a.t = b.d2
SELECT a.k, b.k AS other_k FROM mixed a JOIN mixed b ON a.f = b.f
SELECT DISTINCT f, b FROM mixed
SELECT f, count(*) AS n FROM mixed GROUP BY f
SELECT date(t) AS day, sum(m) AS m FROM mixed GROUP BY 1 HAVING m > 0 AND sum(m) < 1000
SELECT lower(s) AS word, 5 AS five, count(DISTINCT i) AS n FROM mixed GROUP BY word, 2
SELECT i + 1 AS i, max(t) AS t FROM mixed GROUP BY i HAVING i > 1
SELECT year(t) AS y, b, sum(m) FILTER (WHERE i > 0) AS m, avg(m) FILTER (WHERE i > 0) AS a FROM mixed GROUP BY ALL
SELECT b, sum(sum(l)) OVER (ORDER BY b) AS running FROM mixed GROUP BY b
SELECT count(*) AS n, sum(m) AS m, max(t) AS t FROM mixed WHERE k < 0
SELECT k, lag(t) OVER w AS before, lead(d) OVER w AS after FROM mixed WINDOW w AS (PARTITION BY b ORDER BY k)
SELECT k, s FROM other ORDER BY s DESC, 1, rate LIMIT 3
SELECT d AS at, i, s FROM mixed UNION ALL SELECT t, m, l FROM mixed UNION ALL SELECT NULL, NULL, NULL
WITH a AS (SELECT k FROM other) SELECT k FROM a UNION (SELECT i FROM mixed)
SELECT s FROM other EXCEPT SELECT s FROM mixed WHERE s > 'a'
SELECT i FROM mixed UNION SELECT 900 INTERSECT SELECT k FROM other
SELECT k FROM other INTERSECT SELECT i FROM mixed
SELECT * FROM (VALUES ('a', 1), ('b', 2.5)) AS v (s, rate) JOIN other USING (s)
SELECT k, explode(tags) AS tag FROM mixed
SELECT k, x.n AS step FROM mixed LATERAL VIEW explode(sequence(1, i)) x AS n
SELECT k FROM mixed WHERE i IN (SELECT k FROM other) AND s NOT IN (SELECT s FROM other WHERE k = 1)
SELECT k FROM mixed WHERE i NOT IN (SELECT k FROM other)
SELECT k FROM mixed m WHERE EXISTS (SELECT 1 FROM other o WHERE o.k = m.i)
SELECT k FROM mixed m WHERE NOT EXISTS (SELECT * FROM other WHERE s = m.s AND k > i)
SELECT k, (SELECT count(*) FROM other) AS n FROM mixed WHERE m < (SELECT max(rate) FROM other)
SELECT k FROM (SELECT k, CAST(m AS INT) AS whole, date(t) AS day FROM mixed) WHERE whole > 0 OR day = '2025-03-09'
SELECT k FROM mixed WHERE CAST(m AS DECIMAL(9, 1)) = 0.1 OR int(f) = 0 OR round(m) = 1 OR m / 3 = 400
SELECT k FROM mixed WHERE k >= 5 AND IF(k < 5, raise_error('never'), i) > 0
SELECT k FROM (SELECT * FROM mixed WHERE k >= 5) WHERE IF(k < 5, raise_error('never'), i) > 0
SELECT m.k, rate FROM mixed m, other o WHERE m.i = o.k AND number_text > 0
SELECT k, count(*) AS n FROM (SELECT 1 AS k, 'a' AS s FROM mixed) GROUP BY k, s
SELECT sum(m) AS total FROM mixed HAVING count(*) > 1
SELECT * FROM (SELECT k, row_number() OVER (PARTITION BY s ORDER BY t DESC, k) AS nth FROM mixed) WHERE nth = 1
SELECT a.k, b.k AS other_k FROM other a LEFT JOIN other b ON a.s <=> b.s AND a.k <> b.k WHERE b.rate IS NULL
SELECT * FROM other a FULL JOIN other b USING (k, s) LEFT JOIN (SELECT i AS k, m FROM mixed) c USING (k)
SELECT b, sum(m) / sum(abs(m)) AS share, sum(m) / count(*) AS mean, sum(l) / 12 AS twelfth FROM mixed GROUP BY b
SELECT b, max(t) AS last FROM mixed GROUP BY b ORDER BY max(t) DESC, b LIMIT 2
SELECT DISTINCT s2 AS word FROM mixed ORDER BY word NULLS LAST LIMIT 4
SELECT o.k, plan.price, tags FROM other o LEFT JOIN mixed m ON o.k = m.k
SELECT k FROM (SELECT k, IF(k < 5, raise_error('never'), i) AS x FROM mixed WHERE k >= 5) WHERE x > 0
SELECT *, int(number_text) AS whole FROM mixed WHERE double(number_text) > 0
SELECT date(date_text) AS day, sum(double(number_text)) AS total FROM mixed GROUP BY 1
SELECT s, k, rate FROM (SELECT s, CAST(k AS STRING) AS k, rate FROM other) UNION ALL SELECT * FROM (SELECT s, CAST(k AS STRING) AS k, rate FROM other) a ANTI JOIN (SELECT '5' AS k) b USING (k)
SELECT a.*, b.* FROM other a JOIN (SELECT s, rate AS r FROM other) b USING (s) LEFT JOIN (SELECT k, rate AS r FROM other) c USING (r)
SELECT a.*, b.* FROM other a FULL JOIN other b USING (rate, s) SEMI JOIN (SELECT 'a' AS s) c USING (s)
