"""Which of a candidate's edits moved each trace.

`edits` splits a candidate into the edits that can be made one without another, and `mixing` builds the model that has
only some of them. `shapley` chooses the mixes to replay, `moves` replays them, and `tables` adds the results up.
"""
