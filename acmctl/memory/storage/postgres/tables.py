"""The ledger's tables, and one transaction on them."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import orjson

from acmctl.memory.events import Event
from acmctl.memory.storage.cards import Card, card_for, decode_card
from acmctl.memory.storage.logfile import event_in
from acmctl.memory.storage.postgres.connections import Connection
from acmctl.memory.storage.protocol import LineFields
from acmctl.memory.storage.tags import tags_of_event

VERSION = 1
SCHEMA = f"""
CREATE TABLE acmctl_events (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text COLLATE "C" NOT NULL UNIQUE,
    line text NOT NULL,
    card bytea NOT NULL
);
CREATE TABLE acmctl_tags (tag bytea, event bigint, PRIMARY KEY (tag, event));
CREATE TABLE acmctl_vectors (event text COLLATE "C", model text, vector bytea NOT NULL, PRIMARY KEY (event, model));
CREATE TABLE acmctl_schema (version integer NOT NULL);
INSERT INTO acmctl_schema VALUES ({VERSION});
"""
_TAGGED = r"FROM acmctl_tags WHERE tag >= prefix AND tag < prefix || '\xff'::bytea"
# OFFSET keeps the planner from guessing at the size of each range, and scanning the table.
_FOUND = f"FROM unnest(%b::bytea[]) AS prefix, LATERAL (SELECT * {_TAGGED} OFFSET 0) AS found"
_SIGNS = r"[A-Za-z](\+\+|#)|\uFF03|\uFF0B"
_PAGE = 20_000  # events in one statement


class PostgresIndex:
    """An `Index` that reads and writes the ledger's tables in one transaction."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._new_vectors: list[tuple[str, bytes, str]] = []

    def all_events(self) -> list[Event]:
        """Return every event."""
        return [event_in(fields) for fields in self.lines()]

    def events(self, prefixes: Collection[str]) -> list[Event]:
        """Return the events that have a tag with one of these prefixes."""
        return [event_in(orjson.loads(line)) for line in self._column_by_tag("line", prefixes)]

    def cards(self, prefixes: Collection[str]) -> list[Card]:
        """Return the search cards under these prefixes. Cards of 0.2.0 are remade if a word has `++` or `#`."""
        cards = {card.event: card for card in map(decode_card, filter(None, self._column_by_tag("card", prefixes)))}
        if old := [event for event, card in cards.items() if not card.has_signs]:
            sql = "SELECT id, line FROM acmctl_events WHERE id = ANY(%s) AND line ~ %s"
            rows = self.connection.execute(sql, [old, _SIGNS])
            cards |= {id: decode_card(card_for(event_in(orjson.loads(line)))) for id, line in rows}
        return list(cards.values())

    def tags(self, prefixes: Collection[str]) -> set[str]:
        """Return the tags that start with one of these prefixes."""
        return {tag.decode() for tag in self._column(f"SELECT DISTINCT tag {_FOUND}", prefixes)}

    def occupied(self, prefixes: Collection[str]) -> set[str]:
        """Return those of the prefixes that some tag starts with."""
        sql = (
            f"SELECT prefix FROM unnest(%b::bytea[]) AS prefix, LATERAL (SELECT {_TAGGED} ORDER BY tag LIMIT 1) AS one"
        )
        return {prefix.decode() for prefix in self._column(sql, prefixes)}

    def vectors(self, model: str, events: Collection[str]) -> dict[str, bytes]:
        """Return the stored embeddings of these events, by event id."""
        sql = "SELECT event, vector FROM acmctl_vectors WHERE model = %s AND event = ANY(%s)"
        return dict(self.connection.execute(sql, [model, list(events)], binary=True).fetchall())

    def keep_vectors(self, model: str, by_event: Mapping[str, bytes]) -> None:
        """Hold the embeddings until `save_vectors`, since a reader's transaction cannot write."""
        self._new_vectors += [(model, vector, event) for event, vector in by_event.items()]

    def save_vectors(self) -> None:
        """End the reading transaction, and store the embeddings that `keep_vectors` has held."""
        if self._new_vectors:
            self.connection.rollback()
            self.connection.cursor().executemany(
                "INSERT INTO acmctl_vectors SELECT id, %s, %s FROM acmctl_events WHERE id = %s AND card <> '' "
                "FOR SHARE ON CONFLICT DO NOTHING",
                sorted(self._new_vectors, key=lambda row: row[2]),
            )
            self.connection.commit()

    def lines(self) -> list[LineFields]:
        """Return the fields of every event, in the order in which they were inserted."""
        return [
            orjson.loads(line) for (line,) in self.connection.execute("SELECT line FROM acmctl_events ORDER BY number")
        ]

    def insert(self, lines: Sequence[LineFields]) -> None:
        """Insert the events that are not there yet, in order of id so that two writers cannot deadlock."""
        ordered = sorted(lines, key=lambda fields: fields["id"])
        for start in range(0, len(ordered), _PAGE):
            page = ordered[start : start + _PAGE]
            events = {fields["id"]: event_in(fields) for fields in page}
            added = self.connection.execute(
                "INSERT INTO acmctl_events (id, line, card) SELECT * FROM unnest(%b::text[], %b::text[], %b::bytea[]) "
                "ON CONFLICT (id) DO NOTHING RETURNING number, id",
                [list(events), [orjson.dumps(fields).decode() for fields in page], [*map(card_for, events.values())]],
            )
            sql = "INSERT INTO acmctl_tags SELECT * FROM unnest(%b::bytea[], %b::bigint[])"
            self.connection.execute(sql, _tag_columns((number, events[id]) for number, id in added))

    def delete(self, ids: Collection[str]) -> None:
        """Delete the events with these ids, with their tags and embeddings."""
        sql = "DELETE FROM acmctl_events WHERE id = ANY(%s) RETURNING number, line"
        deleted = self.connection.execute(sql, [list(ids)]).fetchall()
        sql = "DELETE FROM acmctl_tags WHERE (tag, event) IN (SELECT * FROM unnest(%b::bytea[], %b::bigint[]))"
        self.connection.execute(sql, _tag_columns((number, event_in(orjson.loads(line))) for number, line in deleted))
        self.connection.execute("DELETE FROM acmctl_vectors WHERE event = ANY(%s)", [list(ids)])

    def _column_by_tag(self, column: str, prefixes: Collection[str]) -> list[bytes]:
        """Return one column of each event that has a tag with one of these prefixes."""
        sql = f"SELECT {column} FROM acmctl_events WHERE number = ANY(ARRAY(SELECT event {_FOUND}))"
        return self._column(sql, prefixes)

    def _column(self, sql: str, prefixes: Collection[str]) -> list[bytes]:
        """Return the single column of a query whose parameter is the list of prefixes."""
        rows = self.connection.execute(sql, [[prefix.encode() for prefix in prefixes]], binary=True) if prefixes else ()
        return [value for (value,) in rows]


def _tag_columns(events: Iterator[tuple[int, Event]]) -> list[list[object]]:
    """Return the events' tags and the matching event numbers, as two parallel lists."""
    rows = sorted((tag.encode(), number) for number, event in events for tag in tags_of_event(event))
    return [[tag for tag, _ in rows], [number for _, number in rows]]
