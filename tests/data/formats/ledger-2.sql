-- Left by SDK 0.5.0. Each key is named for its state, and the day's six starts are used up.
-- The triggers fill the index of words.
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE curupira_scopes (id TEXT NOT NULL PRIMARY KEY, extension TEXT NOT NULL, "trigger" TEXT NOT NULL,
        repository TEXT NOT NULL, settings TEXT NOT NULL);
CREATE TABLE curupira_tasks (scope TEXT NOT NULL, key TEXT NOT NULL, state TEXT NOT NULL CHECK (state = 'offered' OR state = 'started' OR state = 'vetoed' OR state = 'retry' OR state = 'finishing' OR state = 'finished' OR state = 'failed' OR state = 'undelivered' OR state = 'skipped' OR state = 'cancelled'),
        since DOUBLE PRECISION NOT NULL, remark TEXT NOT NULL, attempt BIGINT NOT NULL, offer BIGINT NOT NULL, revision BIGINT NOT NULL,
        pairs TEXT, title TEXT, url TEXT, suffix TEXT NOT NULL, feed TEXT NOT NULL, prompt TEXT NOT NULL,
        budget TEXT NOT NULL, lock TEXT NOT NULL, locked BOOLEAN NOT NULL, offered_until DOUBLE PRECISION NOT NULL, holder TEXT NOT NULL,
        held_until DOUBLE PRECISION NOT NULL, resumed DOUBLE PRECISION NOT NULL, looked_up BOOLEAN NOT NULL, rested DOUBLE PRECISION NOT NULL, urgent BOOLEAN NOT NULL,
        claim BIGINT, lease_until DOUBLE PRECISION NOT NULL, confirmed BOOLEAN NOT NULL, unjudged BOOLEAN NOT NULL, wait_until DOUBLE PRECISION NOT NULL,
        vetoes BIGINT NOT NULL, passed_over BIGINT NOT NULL, retries BIGINT NOT NULL, spared BOOLEAN NOT NULL, unheard BIGINT NOT NULL,
        refusals BIGINT NOT NULL, next_state TEXT, hook_at DOUBLE PRECISION NOT NULL, hook_tries BIGINT NOT NULL,
        hook_error TEXT NOT NULL, PRIMARY KEY (scope, key),
        CHECK ((next_state IS NOT NULL) = (state IN ('finishing', 'undelivered'))),
        CHECK (next_state IS NULL OR (claim IS NOT NULL AND pairs IS NOT NULL)));
CREATE TABLE curupira_attempts (serial INTEGER PRIMARY KEY, scope TEXT NOT NULL, key TEXT NOT NULL,
        number BIGINT NOT NULL, id TEXT NOT NULL, machine TEXT NOT NULL, host TEXT NOT NULL, budget TEXT NOT NULL, lock TEXT NOT NULL,
        started DOUBLE PRECISION NOT NULL, lease_until DOUBLE PRECISION NOT NULL, outcome TEXT CHECK (outcome = 'succeeded' OR outcome = 'failed' OR outcome = 'refused' OR outcome = 'cancelled' OR outcome = 'interrupted' OR outcome = 'unknown' OR outcome = 'vetoed'),
        ended DOUBLE PRECISION, seconds DOUBLE PRECISION, exit_code BIGINT, reason TEXT, summary TEXT, cost DOUBLE PRECISION,
        cost_is_partial BOOLEAN NOT NULL, tokens BIGINT, log TEXT, branch TEXT, worktree TEXT,
        checkout TEXT, base TEXT, "commit" TEXT, changed BOOLEAN, link TEXT);
CREATE TABLE curupira_queue (scope TEXT NOT NULL, key TEXT NOT NULL, feed TEXT NOT NULL, place BIGINT NOT NULL, since DOUBLE PRECISION NOT NULL,
        lock TEXT NOT NULL, pairs TEXT NOT NULL, PRIMARY KEY (scope, key, feed));
CREATE TABLE curupira_feeds (id TEXT NOT NULL PRIMARY KEY, scope TEXT NOT NULL, cursor TEXT, version BIGINT NOT NULL,
        backlog BOOLEAN NOT NULL);
CREATE TABLE curupira_automations (id TEXT NOT NULL PRIMARY KEY, family TEXT NOT NULL, scope TEXT NOT NULL,
        feed TEXT NOT NULL, written TEXT NOT NULL, task_scope TEXT, task_key TEXT, created DOUBLE PRECISION NOT NULL,
        arguments TEXT NOT NULL, prompt TEXT NOT NULL, prompt_since DOUBLE PRECISION NOT NULL, reads TEXT, launch TEXT NOT NULL,
        budget TEXT NOT NULL, daily_limit BIGINT, daily_cost DOUBLE PRECISION,
        repeat_after DOUBLE PRECISION, skipping BOOLEAN NOT NULL, condemned DOUBLE PRECISION NOT NULL);
CREATE TABLE curupira_sightings (automation TEXT NOT NULL, machine TEXT NOT NULL, site TEXT NOT NULL,
        settings_file TEXT NOT NULL, name TEXT NOT NULL, seen DOUBLE PRECISION NOT NULL, polled DOUBLE PRECISION NOT NULL,
        removed BOOLEAN NOT NULL, good DOUBLE PRECISION NOT NULL, failing_since DOUBLE PRECISION NOT NULL, error TEXT NOT NULL, error_at DOUBLE PRECISION NOT NULL,
        done_at TEXT NOT NULL, PRIMARY KEY (automation, machine, site, settings_file));
CREATE TABLE curupira_breakers (scope TEXT NOT NULL PRIMARY KEY, keys TEXT NOT NULL, wait DOUBLE PRECISION NOT NULL, until DOUBLE PRECISION NOT NULL,
        trial TEXT NOT NULL, since DOUBLE PRECISION NOT NULL);
CREATE TABLE curupira_pauses (scope TEXT NOT NULL PRIMARY KEY, since DOUBLE PRECISION NOT NULL, until DOUBLE PRECISION);
CREATE TABLE curupira_reservations (machine TEXT NOT NULL, scope TEXT NOT NULL, since DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (machine, scope));
CREATE TABLE curupira_turns (machine TEXT NOT NULL PRIMARY KEY, scope TEXT NOT NULL, key TEXT NOT NULL,
        unheard BIGINT NOT NULL, since DOUBLE PRECISION NOT NULL);
CREATE TABLE curupira_unstarted (machine TEXT NOT NULL, automation TEXT NOT NULL, since DOUBLE PRECISION NOT NULL, last DOUBLE PRECISION NOT NULL,
        starts TEXT NOT NULL, PRIMARY KEY (machine, automation));
CREATE TABLE curupira_counts (scope TEXT NOT NULL, state TEXT NOT NULL, tasks BIGINT NOT NULL, PRIMARY KEY (scope, state));
CREATE TABLE curupira_totals (hour BIGINT NOT NULL, scope TEXT NOT NULL, outcome TEXT NOT NULL, attempts BIGINT NOT NULL,
        cost DOUBLE PRECISION NOT NULL, with_cost BIGINT NOT NULL, partial BIGINT NOT NULL, PRIMARY KEY (hour, scope, outcome));
CREATE TABLE curupira_costs (scope TEXT NOT NULL, key TEXT NOT NULL, cost DOUBLE PRECISION NOT NULL, last DOUBLE PRECISION NOT NULL, day BIGINT NOT NULL,
        PRIMARY KEY (scope, key));
CREATE INDEX curupira_by_state ON curupira_tasks (scope, state, since, key);
CREATE INDEX curupira_waiting ON curupira_tasks (scope, wait_until, key) WHERE state IN ('vetoed', 'retry') AND pairs IS NOT NULL;
CREATE INDEX curupira_locks ON curupira_tasks (scope, lock) WHERE locked;
CREATE INDEX curupira_unjudged ON curupira_tasks (scope) WHERE unjudged;
CREATE INDEX curupira_urgent ON curupira_tasks (scope, since) WHERE urgent;
CREATE INDEX curupira_offers ON curupira_tasks (budget, offered_until) WHERE offered_until > 0;
CREATE INDEX curupira_items ON curupira_tasks (state, since) WHERE pairs IS NOT NULL;
CREATE INDEX curupira_titled ON curupira_tasks (since) WHERE pairs IS NULL AND coalesce(title, url, CAST(claim AS TEXT)) IS NOT NULL;
CREATE INDEX curupira_unclaimed ON curupira_tasks (scope, since, key) WHERE claim IS NULL AND state || '' = 'finished';
CREATE INDEX curupira_of_key ON curupira_attempts (scope, key, serial);
CREATE INDEX curupira_of_id ON curupira_attempts (id);
CREATE INDEX curupira_starts ON curupira_attempts (started);
CREATE INDEX curupira_outcomes ON curupira_attempts (scope, outcome, started, serial, cost, ended);
CREATE INDEX curupira_by_ended ON curupira_attempts (scope, outcome, ended, serial) WHERE ended IS NOT NULL;
CREATE INDEX curupira_by_cost ON curupira_attempts (scope, outcome, cost, serial) WHERE cost IS NOT NULL;
CREATE INDEX curupira_dearest ON curupira_costs (day, cost, last);
CREATE INDEX curupira_budgets ON curupira_attempts (budget, started, cost, ended, lease_until);
CREATE INDEX curupira_open ON curupira_attempts (scope, lock, lease_until) WHERE ended IS NULL;
CREATE INDEX curupira_queue_order ON curupira_queue (feed, place, lock, key);
CREATE VIRTUAL TABLE curupira_words USING fts5(scope, id, key, title, url, columnsize=0);
CREATE TRIGGER curupira_added AFTER INSERT ON curupira_tasks BEGIN INSERT INTO curupira_words VALUES (new.scope, hex(new.key), new.key, new.title, new.url); END;
CREATE TRIGGER curupira_removed AFTER DELETE ON curupira_tasks BEGIN DELETE FROM curupira_words WHERE scope = old.scope
    AND curupira_words MATCH 'id: "' || hex(old.key) || '"'; END;
CREATE TRIGGER curupira_renamed AFTER UPDATE OF title, url ON curupira_tasks WHEN (old.title, old.url) IS NOT (new.title, new.url) BEGIN DELETE FROM curupira_words WHERE scope = old.scope
    AND curupira_words MATCH 'id: "' || hex(old.key) || '"'; INSERT INTO curupira_words VALUES (new.scope, hex(new.key), new.key, new.title, new.url); END;
INSERT INTO curupira_scopes VALUES('8622ab5812c779db2a50','case','tickets','api','{}');
INSERT INTO curupira_tasks VALUES('8622ab5812c779db2a50','finished','finished',9.99996401203793764105e+08,'',1,0,55996770429178193,'{"id": "finished", "group": "finished", "_task": "{\"attempt\":1,\"json\":[],\"key\":\"finished\",\"offer\":0,\"scope\":\"8622ab5812c779db2a50\",\"settings\":{},\"terms\":{\"budget\":\"24fcf932d30252950009\",\"limit\":6,\"lock\":\"finished\",\"retries\":1}}"}',NULL,NULL,'','114d7f78a96933e44ba3','463f6e6234cf5a9ecc37','24fcf932d30252950009','finished',0,0.0,'52685467c5ed0ee94e48',0.0,0.0,0,0.0,0,1,1.0000036010663144588e+09,1,0,0.0,0,0,0,0,0,0,NULL,9.99996701205153226861e+08,1,'');
INSERT INTO curupira_tasks VALUES('8622ab5812c779db2a50','failed','failed',1.00000000323238301272e+09,'the agent''s outcome: failed, with exit code 3: the agent exited with 3',2,0,59137052549101478,'{"id": "failed", "group": "failed", "_task": "{\"attempt\":2,\"json\":[],\"key\":\"failed\",\"offer\":0,\"scope\":\"8622ab5812c779db2a50\",\"settings\":{},\"terms\":{\"budget\":\"24fcf932d30252950009\",\"limit\":6,\"lock\":\"failed\",\"retries\":1}}"}',NULL,NULL,'','114d7f78a96933e44ba3','463f6e6234cf5a9ecc37','24fcf932d30252950009','failed',0,0.0,'52685467c5ed0ee94e48',0.0,0.0,0,0.0,0,4,1.00000720304828357701e+09,1,0,1.00000000323238301272e+09,0,0,1,0,0,0,NULL,1.00000030324421072011e+09,1,'');
INSERT INTO curupira_tasks VALUES('8622ab5812c779db2a50','finishing','finishing',1.00000000265967321398e+09,'',1,0,47704862731791252,'{"id": "finishing", "group": "finishing", "_task": "{\"attempt\":1,\"json\":[],\"key\":\"finishing\",\"offer\":0,\"scope\":\"8622ab5812c779db2a50\",\"settings\":{},\"terms\":{\"budget\":\"24fcf932d30252950009\",\"limit\":6,\"lock\":\"finishing\",\"retries\":1}}"}',NULL,NULL,'','114d7f78a96933e44ba3','463f6e6234cf5a9ecc37','24fcf932d30252950009','finishing',1,0.0,'52685467c5ed0ee94e48',0.0,0.0,0,0.0,0,3,1.00000720246187877653e+09,1,0,0.0,0,0,0,0,0,0,'finished',1.00000720267554736142e+09,1,'RetryLater: asked to wait 7200 s');
INSERT INTO curupira_tasks VALUES('8622ab5812c779db2a50','retry','retry',1.00000000381254768369e+09,'the agent''s outcome: failed, with exit code 3: the agent exited with 3',2,0,35786280154298329,'{"id": "retry", "group": "retry", "_task": "{\"attempt\":1,\"json\":[],\"key\":\"retry\",\"offer\":0,\"scope\":\"8622ab5812c779db2a50\",\"settings\":{},\"terms\":{\"budget\":\"24fcf932d30252950009\",\"limit\":6,\"lock\":\"retry\",\"retries\":1}}"}',NULL,NULL,'','114d7f78a96933e44ba3','463f6e6234cf5a9ecc37','24fcf932d30252950009','retry',1,0.0,'52685467c5ed0ee94e48',0.0,0.0,0,0.0,0,5,1.00000720363415837284e+09,1,0,1.00000006379557561874e+09,0,0,1,0,0,0,NULL,1.0000003037971961498e+09,1,'');
INSERT INTO curupira_tasks VALUES('8622ab5812c779db2a50','x-started','started',1.00000000518223071096e+09,'',1,0,67871342672631249,'{"id": "x-started", "group": "x", "_task": "{\"attempt\":1,\"json\":[],\"key\":\"x-started\",\"offer\":0,\"scope\":\"8622ab5812c779db2a50\",\"settings\":{},\"terms\":{\"budget\":\"24fcf932d30252950009\",\"limit\":6,\"lock\":\"x\",\"retries\":1}}"}',NULL,NULL,'','114d7f78a96933e44ba3','463f6e6234cf5a9ecc37','24fcf932d30252950009','x',1,0.0,'52685467c5ed0ee94e48',0.0,0.0,0,0.0,0,6,1.00000720518223071102e+09,1,0,0.0,0,0,0,0,1,0,NULL,0.0,0,'');
INSERT INTO curupira_tasks VALUES('8622ab5812c779db2a50','skipped','skipped',1.00000000555524420735e+09,'by an operator',1,0,34020372038696946,'{"id": "skipped", "group": "skipped", "_task": "{\"json\":[]}"}',NULL,NULL,'','','','','skipped',0,0.0,'',0.0,0.0,0,0.0,0,NULL,0.0,1,0,0.0,0,0,0,0,0,0,NULL,0.0,0,'');
INSERT INTO curupira_attempts VALUES(1,'8622ab5812c779db2a50','finished',1,'437ecd6235c9d0d87f141d48e16d6a4976fffbc8e37f601d46d48dd254ec4a0c','52685467c5ed0ee94e48','','24fcf932d30252950009','finished',9.99996401066442251216e+08,1.0000036010663144588e+09,'succeeded',9.9999640111568284034e+08,3.337860107421875e-05,0,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO curupira_attempts VALUES(2,'8622ab5812c779db2a50','failed',1,'549187bd611a9ec15e5aa778b33e3eac024712ca627c56d93a8b8f4a3ae2453b','52685467c5ed0ee94e48','','24fcf932d30252950009','failed',9.99996401424811601644e+08,1.0000036014247047901e+09,'failed',9.99996401449585437751e+08,3.60012054443359375e-05,3,'the agent exited with 3',NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO curupira_attempts VALUES(3,'8622ab5812c779db2a50','finishing',1,'f0b60787cab68fc92bb9d1e5bab806949fa91d396b3aa20719e907019bba4d80','52685467c5ed0ee94e48','','24fcf932d30252950009','finishing',1.00000000246201539038e+09,1.00000720246187877653e+09,'succeeded',1.00000000248779129978e+09,3.3855438232421875e-05,0,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO curupira_attempts VALUES(4,'8622ab5812c779db2a50','failed',2,'c0bcae294a0e9064767af2446f538bf6640981425a20d5ae577b161b1f0a66ae','52685467c5ed0ee94e48','','24fcf932d30252950009','failed',1.00000000304849982258e+09,1.00000720304828357701e+09,'failed',1.00000000307370924947e+09,3.6716461181640625e-05,3,'the agent exited with 3',NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO curupira_attempts VALUES(5,'8622ab5812c779db2a50','retry',1,'42d40aee34c09cc45a27197e68cf0c6c75ea579c522d5d283995ad5e5a9cb8f2','52685467c5ed0ee94e48','','24fcf932d30252950009','retry',1.00000000363427758221e+09,1.00000720363415837284e+09,'failed',1.00000000365634942049e+09,3.88622283935546875e-05,3,'the agent exited with 3',NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO curupira_attempts VALUES(6,'8622ab5812c779db2a50','x-started',1,'f6356da0dfea3ef64f35a8dc4670f9c63b947841957aa431a1d0b4eb7ea9639f','52685467c5ed0ee94e48','','24fcf932d30252950009','x',1.00000000518237376211e+09,1.00000720518223071102e+09,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO curupira_queue VALUES('8622ab5812c779db2a50','x-queued','114d7f78a96933e44ba3',2,1.00000000496009993548e+09,'x','{"id": "x-queued", "group": "x", "_task": "{\"json\":[]}"}');
INSERT INTO curupira_feeds VALUES('114d7f78a96933e44ba3','8622ab5812c779db2a50','7',3,0);
INSERT INTO curupira_automations VALUES('114d7f78a96933e44ba3','b57606c152436de344bb','8622ab5812c779db2a50','114d7f78a96933e44ba3','{}',NULL,NULL,9.99996400859944105116e+08,'{}','463f6e6234cf5a9ecc37',0.0,'[]','57710b86dc3fb681164d','24fcf932d30252950009',6,NULL,NULL,0,0.0);
INSERT INTO curupira_sightings VALUES('114d7f78a96933e44ba3','52685467c5ed0ee94e48','1dfa0d828ce1cf73fd19','','',1.00000000497837185863e+09,1.00000000497837185863e+09,0,1.00000000497779011727e+09,0.0,'',0.0,'{"owed": 1000000003.4916046, "sweep": 1000000002.2659903}');
INSERT INTO curupira_breakers VALUES('8622ab5812c779db2a50','["failed", "retry"]',0.0,0.0,'',0.0);
INSERT INTO curupira_counts VALUES('8622ab5812c779db2a50','finished',1);
INSERT INTO curupira_counts VALUES('8622ab5812c779db2a50','failed',1);
INSERT INTO curupira_counts VALUES('8622ab5812c779db2a50','skipped',1);
INSERT INTO curupira_totals VALUES(277776,'8622ab5812c779db2a50','succeeded',1,0.0,0,0);
INSERT INTO curupira_totals VALUES(277776,'8622ab5812c779db2a50','failed',1,0.0,0,0);
INSERT INTO curupira_totals VALUES(277777,'8622ab5812c779db2a50','succeeded',1,0.0,0,0);
INSERT INTO curupira_totals VALUES(277777,'8622ab5812c779db2a50','failed',2,0.0,0,0);
COMMIT;
