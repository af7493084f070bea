//! Random expressions that are mostly well typed, and random rows for them.
//!
//! A rule is SQL with holes. A hole such as `<decimal>` names a sort, and is filled by another rule or a leaf of it.

use rand::prelude::*;
use tranche::record::Type;

/// A row has two columns of each of these sorts, such as `decimal_1` and `decimal_2`, of this SQL type.
pub const COLUMNS: [(&str, &str, Type); 14] = [
    ("bool", "boolean", Type::Boolean),
    ("int", "integer", Type::Long),
    ("long", "bigint", Type::Long),
    ("decimal", "numeric", Type::Decimal),
    ("double", "double precision", Type::Double),
    ("text", "text", Type::String),
    ("bytes", "bytea", Type::Binary),
    ("date", "date", Type::Date),
    ("time", "time without time zone", Type::Time),
    ("timestamp", "timestamp without time zone", Type::Timestamp),
    ("instant", "timestamp with time zone", Type::TimestampTz),
    ("interval", "interval", Type::Interval),
    ("json", "json", Type::Json),
    ("uuid", "uuid", Type::Uuid),
];

/// `<same>` is the rule's own sort, and `<any>` one other sort, which is the same throughout the rule.
const FOR_EVERY_SORT: &str = "CASE WHEN <bool> THEN <same> WHEN <bool> THEN <same> ELSE <same> END;
    CASE WHEN <bool> THEN <same> END; CASE <any> WHEN <any> THEN <same> WHEN <any> THEN <same> ELSE <same> END;
    coalesce(<same>, <same>); nullif(<same>, <same>); greatest(<same>, <same>, <same>); least(<same>, <same>)";

const RULES: [(&str, &str); 14] = [
    (
        "bool",
        "<bool> AND <bool>; <bool> OR <bool>; NOT <bool>; <bool> IS TRUE; <bool> IS NOT TRUE; <bool> IS FALSE;
        <bool> IS NOT FALSE; <any> IS NULL; <any> IS NOT NULL; <any> = <any>; <any> != <any>; <any> < <any>;
        <any> <= <any>; <number> > <number>; <moment> >= <moment>; <any> IS DISTINCT FROM <any>;
        <any> IS NOT DISTINCT FROM <any>; <any> BETWEEN <any> AND <any>; <number> NOT BETWEEN <number> AND <number>;
        <any> IN (<any>, <any>, <any>); <number> NOT IN (<number>, <number>); <int> IN (3, 0, -1, 7, 2, 1);
        <text> LIKE <like>; <text> NOT LIKE <text> || '%'; <text> ILIKE <like>; <text> LIKE <like> ESCAPE 'b';
        <text> ~ <regex>; <text> ~* <regex>; <text> !~ <regex>; <text> !~* <regex>; regexp_like(<text>, <regex>, 'i');
        starts_with(<text>, <text>); CAST(<int> AS boolean); <bool>::text::boolean",
    ),
    (
        "int",
        "<int> + <int>; <int> - <int>; <int> % <int>; <int> & <int>; <int> | <int>; - <int>; length(<text>);
        octet_length(<text>); length(<bytes>); strpos(<text>, <text>); position(<text> IN <text>); <date> - <date>;
        CAST(<bool> AS int); CAST(<number> AS smallint); regexp_count(<text>, <regex>); ascii(<text>);
        json_array_length(json_build_array(<any>, <json>))",
    ),
    (
        "long",
        "<long> + <int>; <long> - <long>; <long> * <int>; <long> / <int>; <long> % <long>; mod(<long>, <int>);
        abs(<long>); - <long>; CAST(<number> AS bigint); <long>::text::bigint",
    ),
    (
        "decimal",
        "<decimal> + <decimal>; <decimal> - <long>; <decimal> * <decimal>; <int> * <decimal>; <decimal> / <decimal>;
        <long> / <decimal>; <decimal> / <int>; <decimal> % <decimal>; div(<decimal>, <decimal>); - <decimal>;
        abs(<decimal>); sign(<decimal>); round(<decimal>); round(<decimal>, <int>); round(<long>, <int>);
        trunc(<decimal>); trunc(<decimal>, <int>); ceil(<decimal>); floor(<decimal>); trim_scale(<decimal>);
        CAST(<number> AS numeric); CAST(<number> AS numeric(12, 2)); <decimal>::text::numeric;
        coalesce(<long>, <decimal>); nullif(<int>, <decimal>); extract(<unit> FROM <moment>);
        extract(<unit> FROM <interval>); extract(second FROM <time>); to_jsonb(<decimal>)::numeric",
    ),
    (
        "double",
        "<double> + <number>; <number> - <double>; <double> * <number>; <number> / <double>; - <double>; abs(<double>);
        sign(<double>); round(<double>); round(<long>); trunc(<double>); ceiling(<double>); floor(<int>);
        power(<double>, <int>); <int> ^ <int>; sqrt(<double>); exp(<int>); ln(<double>); log(<long>);
        CAST(<number> AS double precision); <double>::text::float8; greatest(<number>, <double>);
        date_part('<unit>', <moment>); date_part('<unit>', <interval>); date_part('epoch', <time>)",
    ),
    (
        "text",
        "<text> || <text>; <text> || <any>; <any> || <text>; CAST(<any> AS text); CAST(<any> AS varchar(3));
        upper(<text>); lower(<text>); initcap(<text>); trim(<text>); trim(LEADING <text> FROM <text>);
        rtrim(<text>, <text>); ltrim(<text>); btrim(<text>, <text>); substr(<text>, <int>); substr(<text>, <int>, <int>);
        substring(<text> FROM <int> FOR <int>); substring(<text> FOR <int>); left(<text>, <int>); right(<text>, <int>);
        lpad(<text>, <int> % 30); lpad(<text>, <int> % 30, <text>); rpad(<text>, <int> % 30, <text>);
        repeat(<text>, <int> % 30); replace(<text>, <text>, <text>); translate(<text>, <text>, <text>); reverse(<text>);
        overlay(<text> PLACING <text> FROM <int>); overlay(<text> PLACING <text> FROM <int> FOR <int>);
        split_part(<text>, <text>, <int>); concat(<any>, <text>, <bool>); concat_ws(<text>, <any>, <number>);
        chr(<int> % 30 + 65); md5(<text>); md5(<bytes>); encode(<bytes>, 'hex'); encode(<bytes>, 'base64');
        convert_from(convert_to(<text>, 'UTF8'), 'UTF8'); substring(<text> FROM <regex>);
        regexp_substr(<text>, <regex>); regexp_replace(<text>, <regex>, '[\\&|\\1\\\\\\x]');
        regexp_replace(<text>, <regex>, <text>, 'g'); regexp_replace(<text>, <regex>, '\\2-\\1', 'gi');
        to_char(<moment>, <picture>); to_char(<decimal>, <digits>); to_char(<long>, <digits>); <json> ->> <key>;
        json_build_array(<any>, <json>) ->> <int>; <json> #>> <path>;
        json_extract_path_text(json_build_object('a', <json>), 'a', <key>);
        json_typeof(<json>);
        <json>::jsonb::text; jsonb_build_object('bb', <any>, 'c', <json>, <text>, 1)::text",
    ),
    (
        "bytes",
        "<bytes> || <bytes>; convert_to(<text>, 'utf-8'); sha224(<bytes>); sha256(<bytes>); sha384(<bytes>);
        sha512(<bytes>); decode(md5(<text>), 'hex'); decode(encode(<bytes>, 'base64'), 'base64'); <text>::bytea",
    ),
    (
        "date",
        "<date> + <int>; <int> + <date>; <date> - <int>; CAST(<moment> AS date); date(<moment>); <moment>::text::date;
        make_date(2024 + <int>, 2, 28 + <int> % 3); to_date(to_char(<moment>, <layout>), <layout>)",
    ),
    (
        "time",
        "<time> + <interval>; <time> - <interval>; CAST(<timestamp> AS time); CAST(<interval> AS time);
        <time>::text::time; make_time(12 + <int>, 30, abs(<double>))",
    ),
    (
        "timestamp",
        "<timestamp> + <interval>; <interval> + <timestamp>; <timestamp> - <interval>; <date> + <interval>;
        <date> - <interval>; <date> + <time>; CAST(<moment> AS timestamp); <timestamp>::text::timestamp;
        date_trunc('<unit>', <timestamp>); <instant> AT TIME ZONE <zone>; <date> AT TIME ZONE <zone>;
        make_timestamp(2026, 6 + <int>, 31, 23, 59, 59.5); coalesce(<date>, <timestamp>)",
    ),
    (
        "instant",
        "<instant> + <interval>; <instant> - <interval>; CAST(<moment> AS timestamptz); <instant>::text::timestamptz;
        date_trunc('<unit>', <moment>); <timestamp> AT TIME ZONE <zone>; to_timestamp(<number>);
        to_timestamp(to_char(<moment>, <layout>), <layout>); least(<moment>, <instant>)",
    ),
    (
        "interval",
        "<interval> + <interval>; <interval> - <interval>; - <interval>; <interval> * <number>; <int> * <interval>;
        <interval> / <number>; <timestamp> - <moment>; <instant> - <instant>; <time> - <time>; age(<moment>, <moment>);
        <interval>::text::interval; CAST(<time> AS interval); INTERVAL '3' DAY + INTERVAL '-2' MONTH",
    ),
    (
        "json",
        "<json> -> <key>; <json> -> <int>; <json> #> <path>; json_extract_path(<json>, <key>); to_json(<any>);
        json_build_array(<any>, <number>); json_build_object('a', <any>, <int>, <json>); <json>::text::json",
    ),
    ("uuid", "md5(<text>)::uuid; <uuid>::text::uuid"),
];

/// The words of the sorts that have no rules, and the hard cases of those that do.
const WORDS: [(&str, &str); 18] = [
    (
        "unit",
        "year; isoyear; quarter; month; week; day; dow; isodow; doy; hour; minute; second; milliseconds; microseconds; epoch",
    ),
    ("zone", "'UTC'; 'Asia/Seoul'; 'America/New_York'; 'Europe/Berlin'; 'Australia/Lord_Howe'"),
    ("key", "'a'; 'b'; 'é'; '0'; '-1'"),
    ("path", "'{}'; '{a}'; '{b, 0}'; '{1,a}'; '{b,-1,a}'"),
    (
        "layout",
        "'YYYY-MM-DD'; 'YYYYMMDD'; 'dd/mm/yy'; 'DD Mon YYYY HH12:MI:SS AM'; 'FMMonth FMDD, YYYY'; 'YYYY-MM';
        'YYYY-MM-DD\"T\"HH24:MI:SS.US'; 'YYYYMMDDHH24MISSMS'; 'YYYY HH'",
    ),
    ("long", "0; 9223372036854775807; -9223372036854775808; 4294967296; 9007199254740993"),
    (
        "decimal",
        "0.0; 0.5; -2.50; 1.005; 0.0350; 9999.9999; 10000.0; 0.00001; 1e2; 99999999999999999999.999999999999999999",
    ),
    (
        "double",
        "0; -0; 0.5; 2.5; -1.5; 0.1; 1e15; 1e-5; 1e23; 999999999997248.25; 1e300; 5e-324; NaN; Infinity; -Infinity",
    ),
    ("date", "2024-02-29; 2026-01-31; 2027-01-01; 1969-12-31; 0001-01-01; 9999-12-31; 20260308"),
    ("time", "00:00; 24:00:00; 12:00:00.5; 23:59:59.999999; 1:02:03.1234565"),
    ("timestamp", "2026-03-08 02:30; 2026-11-01 01:30; 2026-10-25T02:30:00; 2024-02-29; 1969-12-31 23:59:59.5"),
    ("instant", "2026-03-08 07:00Z; 2026-01-31 23:30:00-05; 2026-01-01T00:00:00.123456789+09:30; 2026-07-01"),
    (
        "interval",
        "0; 1 day; 24:00; 1 mon; 30 days; 1.5 weeks; 90 minutes ago; P1Y2M3DT4H5M6.5S; -1 days +02:03:04; 0.7 h",
    ),
    ("bool", "true; false"),
    ("bytes", "\\x; \\x00ff; abc; é"),
    ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11; 00000000000000000000000000000001"),
    (
        "json",
        r#"{"a": 1.50, "b": [null, {"a": "x\ny"}], "é": true};  [1e2, {"a": [ ]}, "\u00e9", -0] ; "a"; null; 7;
        {"b":{"0":"zero","a":12345678901234567890.123},"a":1,"a":"last","aa":{}}"#,
    ),
    ("text", "a; ab; abab; 12; Hello wORLD; it''s; 2026-01-31; straße İ ǆ"),
];

const LETTERS: &str = "a;a;a;b;b;A;B;c;1;20; ; ;,;-;%;_;\\;é;É;한;😀;\n";
const LIKE_PARTS: &str = r"%;%;%;_;_;a;a;b;A;é;\%;\\; ";
const PICTURE_PARTS: &str = "YYYY;yy;MM;FMMM;Mon;MONTH;month;FMMonth;DD;DDD;Dy;DAY;FMDay;HH24;HH12;hh;MI;SS;MS;US;AM;pm;\
    Q;IYYY;IW;ID;FMYY;FMMS;FMHH24;-;-; ; ;:;/;,;년;\"T\"";
const REGEX_ATOMS: &str =
    r"a;a;b;b;ab;A;é;.;.;\d;\w;\s;\W;\.;[ab];[^a];[a-c1];[[:alpha:]];[[:upper:],];[\d-];[]%];^;$;\y;\m; ;{";

pub fn columns() -> impl Iterator<Item = (String, &'static str, &'static str, Type)> {
    COLUMNS.into_iter().flat_map(|(sort, sql, kind)| [1, 2].map(|n| (format!("{sort}_{n}"), sort, sql, kind)))
}

fn entries(table: &[(&str, &'static str)], sort: &str) -> Vec<&'static str> {
    table.iter().filter(|(name, _)| *name == sort).flat_map(|(_, list)| list.split(';').map(str::trim)).collect()
}

pub struct Grammar(pub StdRng);

impl Grammar {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    fn string(&mut self, parts: &str, most: usize) -> String {
        let parts: Vec<_> = parts.split(';').collect();
        (0..self.0.random_range(0..=most)).map(|_| self.pick(&parts)).collect()
    }

    /// Every rule with its sort, so that a test can start from each in turn.
    pub fn rules() -> Vec<(&'static str, &'static str)> {
        let own = RULES.iter().flat_map(|(sort, _)| entries(&RULES, sort).into_iter().map(|rule| (*sort, rule)));
        own.chain(FOR_EVERY_SORT.split(';').map(|rule| ("any", rule.trim()))).collect()
    }

    pub fn expand(&mut self, sort: &str, rule: &str, depth: u32) -> String {
        let any = self.pick(&COLUMNS).0;
        let same = if sort == "any" { self.pick(&COLUMNS).0 } else { sort };
        let layout = self.pick(&entries(&WORDS, "layout"));
        let (mut text, mut rest) = (String::new(), rule);
        while let Some(start) = rest.match_indices('<').map(|(at, _)| at).find(|at| rest.as_bytes()[at + 1] > b'Z') {
            let (hole, after) = rest[start + 1..].split_once('>').unwrap();
            text += &rest[..start];
            text += &match hole {
                "same" => self.fill(same, depth),
                "any" => self.fill(any, depth),
                "layout" => layout.into(),
                _ => self.fill(hole, depth),
            };
            rest = after;
        }
        text + rest
    }

    fn fill(&mut self, sort: &str, depth: u32) -> String {
        let sort = match sort {
            "number" => self.pick(&["int", "long", "decimal", "double"]),
            "moment" => self.pick(&["date", "timestamp", "instant"]),
            "like" => return format!("'{}'", self.string(LIKE_PARTS, 4)),
            "picture" => return format!("'{}'", self.string(PICTURE_PARTS, 5)),
            "regex" => return format!("'{}'", self.regex(2)),
            "digits" => return self.number_format(),
            "unit" | "zone" | "key" | "path" => return self.pick(&entries(&WORDS, sort)).into(),
            _ => sort,
        };
        if depth == 0 || self.0.random_bool(0.4) {
            return self.leaf(sort);
        }
        let rules = if self.0.random_bool(0.1) { entries(&[("", FOR_EVERY_SORT)], "") } else { entries(&RULES, sort) };
        let rule = self.pick(&rules);
        let text = self.expand(sort, rule, depth - 1);
        // Without parentheses, both parsers must also agree on precedence.
        if self.0.random_bool(0.1) { text } else { format!("({text})") }
    }

    fn leaf(&mut self, sort: &str) -> String {
        let (_, sql_type, _) = COLUMNS.iter().find(|(name, ..)| *name == sort).unwrap();
        let value = self.value(sort);
        match self.0.random_range(0..40) {
            0 => "NULL".into(),
            1..20 => format!("{sort}_{}", self.pick(&[1, 2])),
            20..23 => format!("'{value}'"),
            _ if sort == "text" => format!("'{value}'"),
            _ if matches!(sort, "int" | "decimal" | "bool") => format!("({value})"),
            _ => format!("'{value}'::{sql_type}"),
        }
    }

    /// A value as it stands between quotes.
    pub fn value(&mut self, sort: &str) -> String {
        let words = entries(&WORDS, sort);
        let is_listed = matches!(sort, "bool" | "bytes" | "uuid" | "json") || self.0.random_bool(0.3);
        if is_listed && !words.is_empty() {
            return self.pick(&words).into();
        }
        let sign = self.pick(&["", "", "-"]);
        let mut below = |limit: u64| self.0.random_range(0..limit);
        let (magnitude, scale) = (10_u64.pow(1 + below(12).min(below(12)) as u32), 1 + below(6));
        let date = format!("{}-{:02}-{:02}", 1990 + below(50), 1 + below(12), 1 + below(28));
        let time = format!("{:02}:{:02}:{:02}.{}", below(24), below(60), below(60), below(1_000_000));
        match sort {
            "int" => (below(13) as i64 - 3).to_string(),
            "long" => format!("{sign}{}", below(magnitude)),
            "decimal" | "double" => {
                format!("{sign}{}.{:02$}", below(magnitude), below(10_u64.pow(scale as u32)), scale as usize)
            }
            "date" => date,
            "time" => time,
            "timestamp" | "instant" => format!("{date} {time}"),
            "interval" => format!("{} months {sign}{} days {time}", below(40) as i64 - 15, below(50)),
            _ => self.string(LETTERS, 8),
        }
    }

    fn regex(&mut self, depth: u32) -> String {
        let atoms: Vec<_> = REGEX_ATOMS.split(';').collect();
        let mut pattern = String::new();
        for _ in 0..self.0.random_range(1..=3) {
            pattern += &match self.0.random_range(0..10) {
                0 if depth > 0 => format!("({})", self.regex(depth - 1)),
                1 if depth > 0 => format!("({}|{})", self.regex(depth - 1), self.regex(depth - 1)),
                _ => self.pick(&atoms).into(),
            };
            pattern += self.pick(&["", "", "", "", "", "", "", "", "*", "*", "+", "+", "?", "?", "{1,2}", "+?"]);
        }
        pattern
    }

    fn number_format(&mut self) -> String {
        let whole = self.pick(&["9", "0", "999999999999", "999,999,999,990", "000000", "99,099,999", "9,999"]);
        format!("'{}{whole}{}'", self.pick(&["", "FM"]), self.pick(&["", ".99", ".00", ".099", ".909"]))
    }
}
