"""Log formats, each as a function from the lines that a program writes to the lines that the log holds."""

import base64
import csv
import gzip
import html
import io
import json
from urllib.parse import quote_plus


def pieces(line, size):
    """Each piece of a line, and whether it is the last."""
    return [(line[at : at + size], at + size >= len(line)) for at in range(0, len(line), size)]


def clock(tick):
    return f"2026-03-05T10:{tick // 60 % 60:02}:{tick % 60:02}.{tick + 1}Z"


def split_up(lines, size):
    return enumerate(piece for line in lines for piece in pieces(line, size))


def docker(lines, size=16384, stream="stdout"):
    return [
        json.dumps({"log": text + "\n" * last, "stream": stream, "time": clock(tick)})
        for tick, (text, last) in split_up(lines, size)
    ]


def cri(lines, size=16384, stream="stdout"):
    return [f"{clock(tick)} {stream} {'F' if last else 'P'} {text}" for tick, (text, last) in split_up(lines, size)]


def journald(lines, size=16384, spell=str):
    return [
        json.dumps(
            {"__CURSOR": f"i={tick}", "_PID": "7", "PRIORITY": "6", "MESSAGE": spell(text)}
            | ({} if last else {"CONTAINER_PARTIAL_MESSAGE": "true", "CONTAINER_PARTIAL_ORDINAL": str(tick)})
        )
        for tick, (text, last) in split_up(lines, size)
    ]


def fluent_bit(lines, size=16384):
    return [
        json.dumps({"date": tick, "_p": "F" if last else "P", "log": text, "kubernetes": {"pod_name": "a"}})
        for tick, (text, last) in split_up(lines, size)
    ]


def cloudwatch(lines, size=16384):
    events = [{"timestamp": tick, "message": text, "logStreamName": "a"} for tick, (text, _) in split_up(lines, size)]
    return json.dumps({"events": events}, indent=4).split("\n")


def loki(lines, size=16384):
    values = [[str(tick), text] for tick, (text, _) in split_up(lines, size)]
    return [json.dumps({"data": {"result": [{"stream": {"app": "a"}, "values": values}]}})]


def syslog(lines, size=16384):
    return [f"Mar  5 10:00:{tick % 60:02} host verdict[71]: {text}" for tick, (text, _) in split_up(lines, size)]


def unheard_of(lines, size=16384, stream="stdout"):
    return [
        json.dumps({"about": {"n": tick, "to": stream}, "event": {"text": text, "more": not last}})
        for tick, (text, last) in split_up(lines, size)
    ]


def csv_export(lines):
    text = io.StringIO()
    csv.writer(text).writerows([("@timestamp", "@message"), *((clock(0), line) for line in lines)])
    return text.getvalue().splitlines()


def each(wrap):
    return lambda lines: [wrap(line) for line in lines]


def nested(line):
    return f'{{"level":"INFO","attrs":{{"results":[1,{{"decision":{line}}}]}}}}'


go_log = each(lambda line: f"2026/03/05 10:00:00 main.go:12: evaluated {line} in 3ms")
slog = each(lambda line: json.dumps({"time": clock(0), "level": "INFO", "msg": "evaluated", "body": line}))
logfmt = each(lambda line: f'time={clock(0)} msg="a {{b}}" trace={json.dumps(line)} user=7')

SPLITTING = [docker, cri, journald, fluent_bit, cloudwatch, loki, syslog]
WHOLE = {
    "Go's log": go_log,
    "slog": slog,
    "logfmt": logfmt,
    "nested": each(nested),
    "brackets first": each(lambda line: f"[12345] [2026-03-05 10:00] {line}"),
    "labels first": each(lambda line: f'{{app="verdict"}} {{"a":1}} {line}'),
    "colour": each(lambda line: f"\x1b[32mINFO\x1b[0m\t{line}\x1b[0m\r"),
    "a string alone": each(json.dumps),
    "a string in a string": lambda lines: slog(slog(lines)),
    "repr": each(lambda line: f"INFO:root:{line!r}"),
    "csv": csv_export,
    "base64": each(lambda line: json.dumps({"data": base64.b64encode(line.encode()).decode()})),
    "base64 of a line": each(lambda line: f"data={base64.b64encode(f'INFO {line}'.encode()).decode()}"),
    "gzip in base64": each(lambda line: json.dumps({"data": base64.b64encode(gzip.compress(line.encode())).decode()})),
    "hex": each(lambda line: f"1\t\\x{line.encode().hex()}"),
    "repr of bytes": each(lambda line: f"INFO:root:{line.encode()!r}"),
    "repr of a dict": each(lambda line: f"INFO:root:{json.loads(line)!r}"),
    "SQL": each(lambda line: "INSERT INTO t VALUES (1, '{}');".format(line.replace("'", "''"))),
    "URL": each(lambda line: f'"GET /?t={quote_plus(line)}&a=1 HTTP/1.1" 200'),
    "HTML": each(lambda line: f"<Data>{html.escape(line)}</Data>"),
    "bytes": lambda lines: journald(lines, 300, lambda text: list(text.encode())),
    "beside a reply": each(lambda line: f'{{"outputs":{{}},"duration_ms":1,"audit":{line}}}'),
    "in a lookalike": each(lambda line: f'{{"type":"decision.completed","ts":1.5,"data":{line}}}'),
    "beside a trace id": each(lambda line: json.dumps({"trace": {"id": "abc"}, "message": line})),
    "in XML": each(lambda line: f"<event><message><![CDATA[{line}]]></message></event>"),
    "in rows": each(lambda line: json.dumps([clock(0), "INFO", line])),
    "split after a tag": lambda lines: [f"{clock(0)}\tapp\t{each}" for each in docker(lines, 301)],
    "split logfmt": lambda lines: cri(logfmt(lines), 97),
    "split slog": lambda lines: docker(slog(go_log(lines)), 97),
    "split Go's log in syslog": lambda lines: syslog(go_log(lines), 301),
    "split twice": lambda lines: cloudwatch(cri(docker(lines, 301), 97)),
    "indented in Docker": lambda lines: docker(indented(lines)),
    "indented in CRI": lambda lines: cri(indented(lines)),
    "indented in syslog": lambda lines: syslog(indented(lines)),
    "indented after text": lambda lines: [f"result: {each}" if each == "{" else each for each in indented(lines)],
}


def indented(lines):
    return [part for line in lines for part in json.dumps(json.loads(line), indent=2).split("\n")]
