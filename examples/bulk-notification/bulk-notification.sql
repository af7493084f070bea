-- Data for bulk-notification.yaml, on any of the databases.
DROP TABLE IF EXISTS subscribers;
DROP TABLE IF EXISTS notified;

CREATE TABLE subscribers (subscriber_id bigint PRIMARY KEY, name varchar(100), email varchar(100), opted_in int);
CREATE TABLE notified (campaign varchar(100) NOT NULL, subscriber_id bigint NOT NULL);

INSERT INTO subscribers VALUES
  (1, 'Ada', 'ada@example.com', 1),
  (2, 'Bo "B" Berg', 'bo@example.com', 1),
  (3, 'Cy', 'nobody', 1),
  (4, 'Di', 'di@example.com', 0);
