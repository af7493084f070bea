-- Data for incremental-copy.yaml, on any of the databases.
DROP TABLE IF EXISTS events;
DROP TABLE IF EXISTS event_archive;

CREATE TABLE events (event_id bigint PRIMARY KEY, payload varchar(100) NOT NULL);
CREATE TABLE event_archive (event_id bigint NOT NULL, payload varchar(100) NOT NULL);

INSERT INTO events VALUES (1, 'signed up'), (2, 'ordered'), (3, 'paid');
