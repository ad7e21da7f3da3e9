"""Write the synthetic demo archive: python data/generate.py [OUT_DIR]

Requests are drawn from a seeded generator and evaluated with this project's engine. The language models are
simulated, and so are all timings. README.md lists what is planted.
"""

import base64
import hashlib
import json
import random
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa
from nacl.signing import SigningKey

from verdict_analytics.engine.context import NoReply, Question, Reply
from verdict_analytics.engine.program import Program
from verdict_analytics.engine.recording import timestamp
from verdict_analytics.feel.convert import from_python, to_wire
from verdict_analytics.loaded.model import traced_run
from verdict_analytics.model.read import read_model_file

Json = dict[str, Any]

HERE = Path(__file__).resolve().parent
SECOND = 10**9
FIRST_DAY, DAYS = date(2026, 9, 1), 90
RELEASE = date(2026, 10, 1)  # version 1.1 replaces 1.0
OUTAGE = (date(2026, 10, 13), date(2026, 10, 14))
DRIFT = date(2026, 10, 20)  # brokers start to send a sector that no rule lists
SWITCH = date(2026, 11, 2)  # most agent calls move to another provider
REVIEWED, REVIEWED_DAYS = date(2026, 12, 1), 28  # the sequel in review/, in which version 1.2 is live

CHANNELS = {"web": 52, "broker": 34, "branch": 6, "mobile": 8}  # the last two are traced outside Nexus
SECTORS = {"retail": 26, "professional services": 21, "hospitality": 16, "construction": 14, "manufacturing": 11}
SECTORS |= {"healthcare": 10, "agriculture": 2}
PURPOSES = {
    "inventory": (34, "stock ahead of the {season} season", "a bulk order at a {n}% discount"),
    "equipment": (26, "replacing a machine that is {n} years old", "a second delivery van"),
    "payroll": (17, "wages while {n} invoices are outstanding", "{n} temporary staff for the {season}"),
    "marketing": (11, "a {season} advertising campaign", "a new website & brand"),
    "refinancing": (9, "clearing an overdraft that costs {n}%", "paying off two suppliers"),
    "investment": (3, "buying shares that we expect to rise {n}%", "a stake in a crypto fund"),
}
REDACTED = ("Cover Letter", "letter")
TIMEOUT = "[error] VERDICT_EVAL_008: agent decision exceeded its 8s latency budget after {} attempt(s) (purpose_agent)"


@dataclass(frozen=True)
class Llm:
    provider: str
    name: str
    seconds: float  # median latency
    tokens_out: tuple[int, int]
    noise: float  # how often it misreads a request


HAIKU = Llm("anthropic", "claude-haiku-4-5", 0.7, (4, 12), 0.05)
GPT = Llm("openai", "gpt-5", 2.9, (140, 620), 0.03)
GEMINI = Llm("google", "gemini-2.5-flash", 0.9, (20, 90), 0.08)
IN_HOUSE = Llm("self-hosted", "purpose-reviewer-8b", 0.3, (2, 6), 0.15)


@dataclass
class Case:
    """One request, and what became of it."""

    request_id: str
    at: int  # nanoseconds since 1970
    day: date
    inputs: Json
    truth: str  # what the money is really for
    llm: Llm = HAIKU
    attempts: list[Json] = field(default_factory=list)
    trace: Json = field(default_factory=dict)

    @property
    def channel(self) -> str:
        return str(self.inputs["Request"]["channel"])

    @property
    def exposure(self) -> float:
        business = self.inputs["Business"]
        return float(12 * (self.inputs["Request"]["amount"] + business["other_debt"]) / business["annual_revenue"])

    @property
    def outcome(self) -> str | None:
        return (self.trace["root"]["output"] or {}).get("Outcome")

    @property
    def agent_node(self) -> Json:
        return next((node for node in self.trace["root"]["children"] if node["node_kind"] == "agentDecision"), {})


def pick(rng: random.Random, weights: dict[Any, int]) -> Any:
    return rng.choices(list(weights), list(weights.values()))[0]


def application(rng: random.Random, day: date) -> tuple[Json, str]:
    channel = pick(rng, CHANNELS)
    online = channel == "broker" and day >= DRIFT and rng.random() < min(0.55, 0.15 + 0.03 * (day - DRIFT).days)
    revenue = round(rng.lognormvariate(12.7, 0.7), -3)
    business = {
        "sector": "e-commerce" if online else pick(rng, SECTORS),
        "months_trading": max(2, round(rng.lognormvariate(2.7 if online else 3.6, 0.85))),
        "annual_revenue": int(revenue),
        "other_debt": int(round(revenue * rng.uniform(0, 0.12), -3)) * (rng.random() < 0.55),
        "late_payments": pick(rng, {0: 66, 1: 15, 2: 8, 3: 5, 4: 3, 5: 2, 7: 1}),
    }
    purpose = pick(rng, {name: details[0] for name, details in PURPOSES.items()})
    amount = max(2000, int(round(revenue / 12 * rng.lognormvariate(0.25, 0.6), -2)))
    use = rng.choice(PURPOSES[purpose][1:]).format(season=rng.choice(["winter", "spring"]), n=rng.randint(4, 19))
    letter = f"We need this for {use}."
    if rng.random() < 0.9:
        letter += f" We have traded for {business['months_trading']} months. Our account is no. {rng.randrange(10**5)}."
    vague = rng.random() < (0.45 if purpose in ("marketing", "refinancing") or len(letter) < 60 else 0.04)
    request = {"amount": amount, "purpose": purpose, "channel": channel}
    truth = "speculative" if purpose == "investment" else "unclear" if vague else "sound"
    return {"Business": business, "Request": request, "Cover Letter": letter}, truth


def requests(rng: random.Random, first_day: date, days: int) -> Iterator[Case]:
    for day in (first_day + timedelta(n) for n in range(days)):
        midnight = int(datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp())
        count = 0 if day in OUTAGE else round(rng.gauss(46, 5) if day.weekday() < 5 else rng.gauss(19, 3))
        arrivals = []
        for _ in range(count):
            at = (midnight + int(rng.triangular(6, 21, 11) * 3600)) * SECOND + rng.randrange(10**6) * 1000
            inputs, truth = application(rng, day)
            resends = pick(rng, {0: 88, 1: 6, 2: 4, 3: 2}) if inputs["Request"]["channel"] == "broker" else 0
            arrivals += [(at + n * 421 * SECOND, inputs, truth) for n in range(resends + 1)]
        for number, (at, inputs, truth) in enumerate(sorted(arrivals, key=lambda arrival: arrival[0]), 1):
            yield Case(f"wc-{day:%m%d}-{number:03}", at, day, inputs, truth)


def evaluate(rng: random.Random, program: Program, case: Case) -> None:
    case.llm = llm = pick(rng, {GPT if case.day >= SWITCH else HAIKU: 84, GEMINI: 13, IN_HOUSE: 3})

    def agent(question: Question) -> Reply:
        spent = sum(attempt["ns"] for attempt in case.attempts)
        wait = int(llm.seconds * rng.lognormvariate(0, 0.5) * (30 if rng.random() < 0.015 else 1) * 10**6) * 1000
        asked = {"prompt": question.prompt, "inputs": to_wire(question.bindings), "ns": min(wait, 8 * SECOND - spent)}
        case.attempts.append(asked)
        if spent + wait > 8 * SECOND:
            raise NoReply(TIMEOUT.format(question.attempt + 1))
        value = rng.choice(["sound", "unclear", "speculative"]) if rng.random() < llm.noise else case.truth
        if rng.random() < (0.4 if question.attempt else 0.06):
            value = f"The purpose appears {value}."  # not one of the allowed words, so it is asked again
        sent, received = 96 + len(question.prompt or "") // 4, rng.randint(*llm.tokens_out)
        tokens = {"input": sent, "output": received, "total": sent + received, "model": llm.name}
        asked |= {"value": value, "tokens": tokens}
        return Reply(value, tokens, session_ref(case))

    payload = {name: from_python(value) for name, value in case.inputs.items()}
    case.trace = traced_run(program, program.plan(), payload, agent, case.at, full=case.channel != "branch").trace
    set_times(rng, program, case)
    if case.channel == "mobile":
        for node in case.trace["root"]["children"]:
            node["inputs"] |= {name: "[redacted]" for name in REDACTED if name in node["inputs"]}


def session_ref(case: Case) -> str:
    return f"nexus://sessions/lending/verdict/{case.request_id}" if in_nexus(case) else f"call-{case.request_id}"


def in_nexus(case: Case) -> bool:
    return case.channel in ("web", "broker")


def set_times(rng: random.Random, program: Program, case: Case) -> None:
    """Replace our own timings by simulated ones. The decisions of a layer start together."""
    root, clock = case.trace["root"], case.at + 4000
    for _, layer in groupby(root["children"], lambda n: program.graph.depth(program.graph.by_id[n["decision_id"]])):
        ends = []
        for node in layer:
            wait = sum(attempt["ns"] for attempt in case.attempts) if node["node_kind"] == "agentDecision" else 0
            work = round(rng.lognormvariate(3, 0.4) + 5 * node.get("annotations", {}).get("rule_count", 0)) * 1000
            for child in node.get("children", ()):
                child |= {"started_at": timestamp(clock + wait + work // 4), "duration_ns": work // 2}
            ran = node["duration_ns"] > 0  # a failure leaves later siblings unrun
            node |= {"started_at": timestamp(clock), "duration_ns": (wait + work) * ran}
            ends.append(clock + node["duration_ns"])
            if wait:
                case.attempts[0]["at"] = clock
        clock = max(ends) + 2000
    root["duration_ns"], case.trace["duration_ns"] = clock - case.at, clock - case.at + 1000


def journal_events(case: Case) -> Iterator[tuple[int, str, Json]]:
    common = {"request_id": case.request_id, "model_id": case.trace["model_id"]}
    yield case.at, "decision.requested", common | {"inputs": case.inputs}
    clock = case.attempts[0]["at"] if case.attempts else 0
    for number, attempt in enumerate(case.attempts):
        call = {"call_id": f"{case.request_id}-{number}", "decision_id": "purpose_agent"}
        call |= {"decision_name": "Purpose Review", "session_ref": session_ref(case)}
        yield (
            clock,
            "verdict.decision.requested",
            call | {k: attempt[k] for k in ("prompt", "inputs")} | {"attempt": number},
        )
        clock += attempt["ns"]
        if tokens := attempt.get("tokens"):
            used = {"input_tokens": tokens["input"], "output_tokens": tokens["output"], "model": tokens["model"]}
            yield clock, "verdict.decision.completed", call | {"value": attempt["value"]} | used
    root, duration = case.trace["root"], case.trace["duration_ns"]
    if "error" in root:
        yield case.at + duration, "decision.failed", common | {"error": root["error"], "trace": case.trace}
    else:
        result = {"outputs": root["output"], "trace": case.trace, "duration_ns": duration}
        yield case.at + duration, "decision.completed", common | result


def numbered(events: Iterable[tuple[int, str, Json]]) -> list[Json]:
    return [
        {"seq": seq, "ts": timestamp(at), "type": kind, "payload": payload}
        for seq, (at, kind, payload) in enumerate(sorted(events, key=lambda event: event[0]), 1)
    ]


def trace_files(cases: list[Case]) -> dict[str, bytes]:
    journal = numbered(event for case in filter(in_nexus, cases) for event in journal_events(case))
    sealed, live = journal[:-20], journal[-20:]
    files = {"traces/nexus/journal/header.json": b'{"schema_version": "1"}\n'}
    for number, (_, segment) in enumerate(groupby(sealed, lambda event: event["ts"][:7]), 1):
        files[f"traces/nexus/journal/events-{number:03}.jsonl.zst"] = lines(segment)
    files["traces/nexus/journal/events.jsonl"] = lines(live)
    for channel in ("branch", "mobile"):
        files[f"traces/{channel}.jsonl.zst"] = lines(case.trace for case in cases if case.channel == channel)
    return files


def labels(rng: random.Random, cases: list[Case]) -> bytes:
    """How each loan fared. Arrears follow exposure, late payments and the real purpose."""
    rows, seen = ["request_id,loan_status,loss"], set()
    for case in filter(in_nexus, cases):
        business, amount = case.inputs["Business"], case.inputs["Request"]["amount"]
        funded = rng.random() < {"approve": 1, "refer": 0.55}.get(case.outcome, 0) and id(case.inputs) not in seen
        seen.add(id(case.inputs))  # a resent application is funded once at most
        risk = 0.01 + 0.004 * case.exposure**3 + 0.03 * business["late_payments"] + 0.08 * (case.truth != "sound")
        status = "not funded" if not funded else "in arrears" if rng.random() < risk else "repaying"
        rows.append(f"{case.request_id},{status},{int(amount * rng.uniform(0.2, 0.8)) * (status == 'in arrears')}")
    return "\n".join([*rows, ""]).encode()


def december(rng: random.Random) -> list[Case]:
    """Three things raise declines at once: version 1.2, larger requests from brokers, and a harsher agent."""
    program = Program(read_model_file(HERE / "candidates/working_capital-1.2.dmn"))
    cases = list(filter(in_nexus, requests(rng, REVIEWED, REVIEWED_DAYS)))
    for inputs in {id(case.inputs): case.inputs for case in cases if case.channel == "broker"}.values():
        inputs["Request"]["amount"] = int(round(inputs["Request"]["amount"] * 1.6, -2))
    for case in cases:
        if case.truth == "unclear" and rng.random() < 0.25:
            case.truth = "speculative"  # as the agent now sees it
        evaluate(rng, program, case)
    return cases


def owners(rng: random.Random, cases: list[Case]) -> bytes:
    """Each owner's age group. No rule reads it, but young owners more often have a high exposure."""
    rows, ages = ["request_id,owner_age"], dict[int, str]()
    for case in cases:
        weights = {"under 35": 70 if case.exposure > 3 else 20, "35 to 54": 50, "55 and over": 30}
        rows.append(f"{case.request_id},{ages.setdefault(id(case.inputs), pick(rng, weights))}")
    return "\n".join([*rows, ""]).encode()


def write_offs(cases: list[Case], loans: bytes) -> bytes:
    """`labels.csv` with nothing for a declined request, since nobody knows what that loan would have lost."""
    losses = {row.split(",")[0]: int(row.split(",")[2]) for row in loans.decode().splitlines()[1:]}
    known = [case.request_id for case in cases if case.outcome in ("approve", "refer")]
    return "\n".join(["request_id,written_off", *(f"{each},{losses[each]}" for each in known), ""]).encode()


def review_files(rng: random.Random, earlier: list[Case], loans: bytes) -> dict[str, bytes]:
    later = december(rng)
    journal = numbered(event for case in later for event in journal_events(case) if event[1] == "decision.completed")
    return {
        "review/december.jsonl.zst": lines(journal),
        "review/owners.csv": owners(rng, earlier + later),
        "review/write_offs.csv": write_offs(earlier, loans),
    }


class Ship:
    """Signs Treeship statements into a store. Its key comes from a public seed, so it protects nothing."""

    def __init__(self) -> None:
        self._key = SigningKey(hashlib.sha256(b"verdict-analytics demo").digest())
        public = bytes(self._key.verify_key)
        self.export = {"key_id": f"key_{public.hex()[:16]}", "public_key": f"ed25519:{b64(public)}", "subject": "demo"}
        self.records: list[Json] = []

    def sign(self, kind: str, at: int, fields: Json, parent: str | None = None) -> str:
        """Only decisions and actions sign their parent; the other types have it in the store record alone."""
        signed_at = timestamp(at // SECOND * SECOND)
        link = {"parentId": parent} if parent and kind in ("decision", "action") else {}
        payload = compact({"type": f"treeship/{kind}/v1", "timestamp": signed_at} | fields | link).encode()
        payload_type = f"application/vnd.treeship.{kind}.v1+json"
        message = f"DSSEv1 {len(payload_type)} {payload_type} {len(payload)} ".encode() + payload
        digest, key_id = hashlib.sha256(message).hexdigest(), self.export["key_id"]
        signature = {"keyid": key_id, "sig": b64(self._key.sign(message).signature)}
        record = {"artifact_id": f"art_{digest[:32]}", "digest": f"sha256:{digest}", "payload_type": payload_type}
        record |= {"key_id": key_id, "signed_at": signed_at} | ({"parent_id": parent} if parent else {})
        envelope = {"payload": b64(payload), "payloadType": payload_type, "signatures": [signature]}
        self.records.append(record | {"envelope": envelope})
        return f"art_{digest[:32]}"


def review_statement(rng: random.Random, case: Case) -> Json:
    node = case.agent_node
    notes, provider = node["annotations"], {} if case.llm is GEMINI else {"provider": case.llm.provider}
    return {"actor": "agent://purpose-reviewer", "model": case.llm.name} | provider | {
        "tokensIn": notes["agent_tokens"]["input"],
        "tokensOut": notes["agent_tokens"]["output"],
        "promptDigest": f"sha256:{hashlib.sha256(notes['agent_prompt'].encode()).hexdigest()}",
        "summary": f"{case.request_id}: purpose is {node['output']}",
        "confidence": round(rng.betavariate(*((14, 2) if node["output"] == case.truth else (5, 4))), 2),
    }  # fmt: skip


def treeship_files(rng: random.Random, cases: list[Case]) -> dict[str, bytes]:
    """Each day is one chain: the broker desk's reviews, then a handoff to an agent that Verdict never sees."""
    ship, mirrored = Ship(), []
    answered = [c for c in cases if c.channel == "broker" and c.attempts and "error" not in c.agent_node["annotations"]]
    for day, group in groupby(answered, lambda case: case.day):
        batch = list(group)
        last = ship.sign("action", batch[0].at - SECOND, {"actor": "agent://purpose-reviewer", "action": "queue.open"})
        mirrored = []  # only the last day's session log is kept
        for case in batch:
            at, statement = case.at + case.trace["duration_ns"], review_statement(rng, case)
            mirrored.append((at, last := ship.sign("decision", at, statement, last), statement))
        at = batch[-1].at + 600 * SECOND
        handoff = {"from": "agent://purpose-reviewer", "to": "agent://daily-digest", "artifacts": [last]}
        last = ship.sign("handoff", at, handoff | {"delegatable": False}, last)
        digest = {"actor": "agent://daily-digest", "model": "claude-sonnet-4-5", "provider": "anthropic"}
        digest |= {"tokensIn": 600 + 190 * len(batch), "tokensOut": rng.randint(180, 420)}
        last = ship.sign("decision", at + 9 * SECOND, digest | {"summary": f"Digest of {day}", "confidence": 0.9}, last)
        receipt = {"system": "system://mailer", "subject": {"artifactId": last}, "kind": "confirmation"}
        ship.sign("receipt", at + 12 * SECOND, receipt, last)
    session = f"ssn_{rng.getrandbits(64):016x}"
    return {
        "treeship/artifacts.jsonl.zst": lines(ship.records),
        f"treeship/sessions/{session}/events.jsonl": lines(session_events(rng, session, mirrored)),
        "keys/demo.json": json.dumps(ship.export, indent=2).encode() + b"\n",
    }


def session_events(rng: random.Random, session: str, mirrored: list[tuple[int, str, Json]]) -> Iterator[Json]:
    """A mirror of each statement, and one call that was logged but never signed."""
    names = {"model": "model", "provider": "provider", "tokensIn": "tokens_in", "tokensOut": "tokens_out"}
    unsigned = {"model": "claude-haiku-4-5", "provider": "anthropic", "tokens_in": 850, "tokens_out": 60}
    events: list[tuple[int, str, Json]] = [(mirrored[0][0] - 60 * SECOND, "session.started", {})]
    for at, artifact, statement in mirrored:
        fields = {name: statement[key] for key, name in names.items() if key in statement}
        events.append((at, "agent.decision", fields | {"artifact_ref": artifact, "meta": {"source": "attest-cli"}}))
    events.append(
        (events[-1][0] + 900 * SECOND, "agent.decision", unsigned | {"meta": {"source": "session-event-cli"}})
    )
    for number, (at, kind, fields) in enumerate(events):
        ids = {"session_id": session, "event_id": f"evt_{rng.getrandbits(64):016x}"}
        ids |= {"trace_id": f"{rng.getrandbits(128):032x}", "span_id": f"{rng.getrandbits(64):016x}"}
        agent = {"agent_id": "agent://purpose-reviewer", "agent_instance_id": "desk", "agent_name": "purpose-reviewer"}
        when = {"timestamp": timestamp(at // SECOND * SECOND), "sequence_no": number}
        yield ids | when | agent | {"host_id": "host_demo", "type": kind} | fields


def b64(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def compact(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def lines(records: Iterable[Json]) -> bytes:
    return "".join(compact(record) + "\n" for record in records).encode()


def generate() -> dict[str, bytes]:
    """Every file's path and content, before compression."""
    old, new = (Program(read_model_file(HERE / "models" / f"working_capital-{v}")) for v in ("1.0.dmn", "1.1.vdj"))
    cases = list(requests(random.Random(1), FIRST_DAY, DAYS))
    rng = random.Random(2)
    for case in cases:
        evaluate(rng, new if case.day >= RELEASE else old, case)
    loans = labels(random.Random(4), cases)
    files = trace_files(cases) | treeship_files(random.Random(3), cases) | {"labels.csv": loans}
    return files | review_files(random.Random(5), list(filter(in_nexus, cases)), loans)


def main(out: Path) -> None:
    for name, content in generate().items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        packed = pa.Codec("zstd", 19).compress(content, asbytes=True) if name.endswith(".zst") else content
        (out / name).write_bytes(packed)


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else HERE)
