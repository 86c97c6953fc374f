-- Left by SDK 0.3.0. Each key is named for its state, and the day's six starts are used up.
-- Only the name of the host that was killed has been changed.
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE curupira_additions(version);
INSERT INTO "curupira_additions" VALUES(1);
CREATE TABLE curupira_details (
        scope TEXT NOT NULL, key TEXT NOT NULL, revision BIGINT NOT NULL, ended_as TEXT, item TEXT,
        lock_held TEXT, budget TEXT NOT NULL, offered_until DOUBLE PRECISION NOT NULL,
        expires DOUBLE PRECISION, data TEXT NOT NULL, PRIMARY KEY (scope, key));
INSERT INTO "curupira_details" VALUES('8622ab5812c779db2a50','finished',172006087940229,NULL,'{"id": "finished", "group": "finished", "_task": "{\"attempt\":1,\"json\":[],\"key\":\"finished\",\"offer\":0,\"scope\":\"8622ab5812c779db2a50\",\"settings\":{},\"terms\":{\"budget\":\"24fcf932d30252950009\",\"limit\":6,\"lock\":\"finished\",\"retries\":1}}"}',NULL,'24fcf932d30252950009',0.0,1.0006012031071679592e+09,'{"feed": "114d7f78a96933e44ba3", "lock": "finished"}');
INSERT INTO "curupira_details" VALUES('8622ab5812c779db2a50','finishing',25782005288674590,NULL,NULL,'finishing','24fcf932d30252950009',0.0,NULL,'{"feed": "114d7f78a96933e44ba3", "lock": "finishing", "locked": true, "ending": {"outcome": "succeeded", "exit_code": 0, "started": 1000000006.6686859, "branch": null, "worktree": null, "then": "finished", "retry_at": 1000000007.2404897}}');
INSERT INTO "curupira_details" VALUES('8622ab5812c779db2a50','failed',60442336686291538,'failed','{"id": "failed", "group": "failed", "_task": "{\"attempt\":2,\"json\":[],\"key\":\"failed\",\"offer\":0,\"scope\":\"8622ab5812c779db2a50\",\"settings\":{},\"terms\":{\"budget\":\"24fcf932d30252950009\",\"limit\":6,\"lock\":\"failed\",\"retries\":1}}"}',NULL,'24fcf932d30252950009',0.0,1.00777600901322984697e+09,'{"feed": "114d7f78a96933e44ba3", "lock": "failed", "retries": 1}');
INSERT INTO "curupira_details" VALUES('8622ab5812c779db2a50','retry',71153634959480338,NULL,NULL,'retry','24fcf932d30252950009',0.0,NULL,'{"feed": "114d7f78a96933e44ba3", "lock": "retry", "locked": true, "retries": 1}');
INSERT INTO "curupira_details" VALUES('8622ab5812c779db2a50','x-started',51445384929396020,NULL,NULL,'x','24fcf932d30252950009',0.0,NULL,'{"feed": "114d7f78a96933e44ba3", "lock": "x", "locked": true}');
INSERT INTO "curupira_details" VALUES('8622ab5812c779db2a50','skipped',30923457557250892,'skipped','{"id": "skipped", "group": "skipped", "_task": "{\"json\":[]}"}',NULL,'',0.0,1.00060481756724357601e+09,'{"lock": "skipped"}');
CREATE TABLE curupira_history (
        scope TEXT NOT NULL, key TEXT NOT NULL, attempt INTEGER NOT NULL, id TEXT NOT NULL,
        started DOUBLE PRECISION NOT NULL, seconds DOUBLE PRECISION, outcome TEXT,
        exit_code INTEGER, branch TEXT, budget TEXT NOT NULL);
INSERT INTO "curupira_history" VALUES('8622ab5812c779db2a50','finished',1,'437ecd6235c9d0d87f141d48e16d6a4976fffbc8e37f601d46d48dd254ec4a0c',9.999964026487541199e+08,2.83718109130859375e-05,'succeeded',0,NULL,'24fcf932d30252950009');
INSERT INTO "curupira_history" VALUES('8622ab5812c779db2a50','failed',1,'549187bd611a9ec15e5aa778b33e3eac024712ca627c56d93a8b8f4a3ae2453b',9.99996403952191829662e+08,4.0531158447265625e-05,'failed',3,NULL,'24fcf932d30252950009');
INSERT INTO "curupira_history" VALUES('8622ab5812c779db2a50','finishing',1,'f0b60787cab68fc92bb9d1e5bab806949fa91d396b3aa20719e907019bba4d80',1.00000000666868591305e+09,2.26497650146484375e-05,'succeeded',0,NULL,'24fcf932d30252950009');
INSERT INTO "curupira_history" VALUES('8622ab5812c779db2a50','failed',2,'c0bcae294a0e9064767af2446f538bf6640981425a20d5ae577b161b1f0a66ae',1.00000000842767643931e+09,4.12464141845703125e-05,'failed',3,NULL,'24fcf932d30252950009');
INSERT INTO "curupira_history" VALUES('8622ab5812c779db2a50','retry',1,'42d40aee34c09cc45a27197e68cf0c6c75ea579c522d5d283995ad5e5a9cb8f2',1.00000001033639812468e+09,4.324436187744140625e-03,'failed',3,NULL,'24fcf932d30252950009');
INSERT INTO "curupira_history" VALUES('8622ab5812c779db2a50','x-started',1,'f6356da0dfea3ef64f35a8dc4670f9c63b947841957aa431a1d0b4eb7ea9639f',1.00000001556729292868e+09,NULL,NULL,NULL,NULL,'24fcf932d30252950009');
CREATE TABLE curupira_queue (
        scope TEXT NOT NULL, key TEXT NOT NULL, feed TEXT NOT NULL, place BIGINT NOT NULL,
        since DOUBLE PRECISION NOT NULL, lock_value TEXT NOT NULL, pairs TEXT NOT NULL,
        PRIMARY KEY (scope, key, feed));
INSERT INTO "curupira_queue" VALUES('8622ab5812c779db2a50','x-queued','114d7f78a96933e44ba3',2,1.00000001477694940564e+09,'x','{"id": "x-queued", "group": "x", "_task": "{\"json\":[]}"}');
CREATE TABLE curupira_records (
        owner TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL, data TEXT NOT NULL,
        PRIMARY KEY (owner, kind, name));
INSERT INTO "curupira_records" VALUES('b57606c152436de344bb','table','114d7f78a96933e44ba3','{"written": {}, "arguments": {}, "done_at": {"sweep": 1000000006.0419407, "heirs": 1000000005.9806266}, "id": "114d7f78a96933e44ba3", "family": "b57606c152436de344bb", "task_scope": null, "task_key": null, "created": 999996402.0327618, "scope": "8622ab5812c779db2a50", "feed": "114d7f78a96933e44ba3", "launch": "57710b86dc3fb681164d", "skipping": false, "prompt": "463f6e6234cf5a9ecc37", "machine": "8ed985b5af446ed09680", "site": "947fffad0e95b8eaf804", "budget": "24fcf932d30252950009", "daily_limit": 6, "repeat_after": null, "condemned": 0, "good": 1000000014.8379498, "failing": false, "polled": 1000000014.8458636}');
INSERT INTO "curupira_records" VALUES('8622ab5812c779db2a50','feed','114d7f78a96933e44ba3','{"cursor": 7, "version": 3}');
INSERT INTO "curupira_records" VALUES('8622ab5812c779db2a50','breaker','','{"keys": ["failed", "retry"], "wait": 0, "until": 0, "trial": ""}');
CREATE TABLE curupira_scopes (
        scope TEXT PRIMARY KEY, extension TEXT NOT NULL, trigger_name TEXT NOT NULL,
        repository TEXT NOT NULL, settings TEXT NOT NULL);
INSERT INTO "curupira_scopes" VALUES('8622ab5812c779db2a50','case','tickets','api','{}');
CREATE TABLE curupira_tasks (
        scope TEXT NOT NULL, key TEXT NOT NULL, state TEXT NOT NULL,
        attempt INTEGER NOT NULL, offer INTEGER NOT NULL, failures INTEGER NOT NULL,
        since DOUBLE PRECISION NOT NULL, until DOUBLE PRECISION NOT NULL, pairs TEXT,
        holder TEXT NOT NULL, held_until DOUBLE PRECISION NOT NULL, note TEXT NOT NULL,
        revision BIGINT NOT NULL, PRIMARY KEY (scope, key));
INSERT INTO "curupira_tasks" VALUES('8622ab5812c779db2a50','finished','finished',1,0,1,999996403.107168,999996703.107168,NULL,'',0.0,'',172006087940229);
INSERT INTO "curupira_tasks" VALUES('8622ab5812c779db2a50','failed','finished',2,0,1,1.00000000901322984693e+09,1.000000309013229847e+09,NULL,'',0.0,'the agent''s outcome: failed, with exit code 3',60442336686291538);
INSERT INTO "curupira_tasks" VALUES('8622ab5812c779db2a50','finishing','finishing',1,0,1,1.00000000724048972134e+09,1.00000720736352181438e+09,'{"id": "finishing", "group": "finishing", "_task": "{\"attempt\":1,\"json\":[],\"key\":\"finishing\",\"offer\":0,\"scope\":\"8622ab5812c779db2a50\",\"settings\":{},\"terms\":{\"budget\":\"24fcf932d30252950009\",\"limit\":6,\"lock\":\"finishing\",\"retries\":1}}"}','',0.0,'RetryLater: asked to wait 7200 s',25782005288674590);
INSERT INTO "curupira_tasks" VALUES('8622ab5812c779db2a50','retry','retry',2,0,0,1.00000001094837617874e+09,1.00000007092021989823e+09,'{"id": "retry", "group": "retry", "_task": "{\"attempt\":1,\"json\":[],\"key\":\"retry\",\"offer\":0,\"scope\":\"8622ab5812c779db2a50\",\"settings\":{},\"terms\":{\"budget\":\"24fcf932d30252950009\",\"limit\":6,\"lock\":\"retry\",\"retries\":1}}"}','',0.0,'the agent''s outcome: failed, with exit code 3',71153634959480338);
INSERT INTO "curupira_tasks" VALUES('8622ab5812c779db2a50','x-started','started',1,0,0,1.00000001556729292868e+09,1.00000721556729292864e+09,'{"id": "x-started", "group": "x", "_task": "{\"attempt\":1,\"json\":[],\"key\":\"x-started\",\"offer\":0,\"scope\":\"8622ab5812c779db2a50\",\"settings\":{},\"terms\":{\"budget\":\"24fcf932d30252950009\",\"limit\":6,\"lock\":\"x\",\"retries\":1}}"}','''box:/srv/host''',0.0,'',51445384929396020);
INSERT INTO "curupira_tasks" VALUES('8622ab5812c779db2a50','skipped','finished',1,0,0,1.00000001756724357605e+09,1.00000001756724357605e+09,NULL,'',0.0,'by an operator',30923457557250892);
CREATE INDEX curupira_live ON curupira_tasks (state, until) WHERE pairs IS NOT NULL;
CREATE INDEX curupira_live_by_scope ON curupira_tasks (scope, state) WHERE pairs IS NOT NULL;
CREATE INDEX curupira_locks ON curupira_details (scope, lock_held)
        WHERE lock_held IS NOT NULL;
CREATE INDEX curupira_offers ON curupira_details (budget, offered_until)
        WHERE offered_until > 0;
CREATE INDEX curupira_expiry ON curupira_details (expires) WHERE expires IS NOT NULL;
CREATE INDEX curupira_history_keys ON curupira_history (scope, key);
CREATE INDEX curupira_history_starts ON curupira_history (started);
CREATE INDEX curupira_history_budgets ON curupira_history (budget, started);
CREATE INDEX curupira_queue_order ON curupira_queue (feed, place);
COMMIT;
