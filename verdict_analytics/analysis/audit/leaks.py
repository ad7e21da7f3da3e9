"""Where the data behind a redacted name still shows. The data itself never leaves the database."""

import json
from collections import defaultdict

import polars as pl

from verdict_analytics.analysis.audit.leak_places import ModelPlaces, Place, Shape, places_by_name
from verdict_analytics.errors import warn
from verdict_analytics.records.caveats import warn_of_rejects
from verdict_analytics.records.redaction import MARKER_JSON
from verdict_analytics.records.stored_models import programs
from verdict_analytics.store.session import Session
from verdict_analytics.store.source import Source

_SHORTEST = 6  # characters; shorter values turn up in other text by chance
_PLACES = dict.fromkeys(("version", "owner", "redacted", *Place._fields), pl.String) | {"is_whole": pl.Boolean}

_HIDDEN = f"""
select * exclude (value) from (
  select trace_id, coalesce(model_hash, model_id) as version, decision_id as owner,
    unnest(json_keys(inputs)) as redacted, unnest(json_extract(inputs, '$.*')::varchar[]) as value
  from nodes where contains(inputs, '{MARKER_JSON}')
) where value = '{MARKER_JSON}'
"""
_SHAPES = """
select distinct version, decision_id, coalesce(decision_name, decision_id), is_agent, location,
  json_structure(document)::varchar
from (
  select coalesce(model_hash, model_id) as version, decision_id, decision_name, inputs, input_values, output,
    node_kind = 'agentDecision' as is_agent
  from nodes semi join _hidden using (trace_id) where list_contains($versions, version)
) unpivot (document for location in (inputs, input_values, output))
"""
_LEAKS = f"""
with wanted as (
  select distinct trace_id, redacted, decision_id, location, field, pointer, evidence, is_whole
  from _hidden join _places using (version, owner, redacted)
), placed as materialized (
  select w.trace_id, redacted, n.decision_id, location, field, evidence, is_whole, case location
    when 'prompt' then if(agent_prompt is not null, 'true', null)
    else json_extract(case location when 'inputs' then inputs when 'output' then output else input_values end, pointer)
    end::varchar as value
  from wanted as w
  join nodes as n on w.trace_id = n.trace_id and coalesce(w.decision_id, '') = if(depth = 0, '', n.decision_id)
  where value <> '{MARKER_JSON}'
), known as materialized (
  select distinct trace_id, redacted, if(value <> 'null', value::json ->> '$', null) as text
  from placed
  where is_whole and (value = 'null' or value[1] not in ('{{', '[') and length(value::json ->> '$') >= {_SHORTEST})
), found as (
  select trace_id, redacted, decision_id, unnest(list_filter([
    if(contains(agent_prompt, text), 'prompt', null),
    if(contains(inputs, escaped), 'inputs', null),
    if(contains(input_values, escaped), 'input_values', null),
    if(contains(output, escaped), 'output', null),
    if(contains(concat(error, agent_error), text), 'error', null)
  ], lambda location: location is not null)) as location
  from nodes
  join (select *, (to_json(text)::varchar)[2:-2] as escaped from known where text is not null) using (trace_id)
), leaks as (
  select trace_id, redacted, decision_id, location, field, evidence from placed
  where value <> 'null' and location <> 'prompt'
  union all
  -- Where the value is known, the search for it settles what a prompt holds.
  select trace_id, redacted, decision_id, location, null, evidence
  from (from placed where location = 'prompt' and evidence <> 'derived') anti join known using (trace_id, redacted)
  union all
  select trace_id, redacted, decision_id, location, null, evidence from placed
  where location = 'prompt' and evidence = 'derived'
  union all
  select trace_id, redacted, decision_id, location, null, 'same text'
  from found anti join (from placed where location <> 'prompt' and value <> 'null' and evidence <> 'possible')
    using (trace_id, redacted, decision_id, location)
)
from (
  select model_id, model_hash, redacted, decision_id, location, field, evidence, count(distinct trace_id) as traces,
    min(trace_id) as example_trace_id
  from leaks join traces using (trace_id) group by all
)
order by evidence = 'possible', evidence = 'derived', traces desc, model_id, model_hash, redacted, decision_id,
  location, field, evidence
"""


def redaction_leaks(source: Source) -> pl.DataFrame:
    with Session.open(source) as session:
        session.register("_hidden", session.arrow(_HIDDEN))
        names = session.rows("select distinct version, owner, redacted from _hidden")
        models = {version: ModelPlaces(each) for version, each in programs(session, (n[0] for n in names)).items()}
        shapes = _shapes(session, sorted({version for version, _, _ in names if version not in models}))
        places = {
            (version, owner, name, *place)
            for version, owner, name in names
            for place in (
                models[version].of(owner, name) if version in models else places_by_name(owner, name, shapes[version])
            )
        }
        session.register("_places", pl.DataFrame(list(places), _PLACES, orient="row"))
        warn_of_rejects(session)
        return session.frame(_LEAKS)


def _shapes(session: Session, versions: list[str]) -> dict[str, list[Shape]]:
    shapes = defaultdict(list)
    if versions:
        warn(
            f"The model is not in the archive for {', '.join(each[:12] for each in versions[:5])}, so leaks were "
            "sought by name, and a copy under another name may be missed. Ingest the model's file."
        )
        for version, *node, shape in session.rows(_SHAPES, {"versions": versions}):
            shapes[version].append(Shape._make([*node, json.loads(shape)]))
    return shapes
