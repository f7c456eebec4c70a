"""Calls to a user's own tools, and their results. The tools themselves are run elsewhere, by `runtime.gating`.

A call is decided in up to three kinds of step, each an ordinary input:

1. `BeginCall` judges it. The answer says to run the tool, or gives a refusal or a hold. It may instead ask
   for *fetches*, or say to wait for another write. Those store nothing, and the same input is put again.
2. `EndFetch` brings the result of a fetch into the cache.
3. `EndCall` brings the tool's result, which fills the cache, and says whether the model may see it.

A *write* is stored as `running` by step 1, before its tool runs. If step 3 never comes, its outcome is
`unknown`, and it waits in /pending for /resolve. A *read* is stored only by step 3.

What always holds:

- While a write is running, no other write that names or reads one of its objects is decided.
- A field that was learned before a write on its object ended is stale.
- What a thread may not read is answered exactly like what does not exist.

Start with `beginning`.

    beginning      from a call to its verdict
    arguments      the arguments as rules see them, and when two calls are the same
    grounding      whether each ID was seen, and may be read
    sightings      which objects a thread has been shown
    judging        rules, their texts, and `calls` and `writes`
    approvals      requests for approval, and what the operator said
    pauses         the requests that a framework has shown to a person
    results        a tool's result as its rules read it, and whether a thread may see it
    ending         from a result to the call's outcome
    outcomes       writes whose outcome is unknown
    learning       from a result to keys and records, and merging those into the cache
    knowledge      what is known of an object, how old that is, and what must be fetched
    keys           the ID under which a tool's own key is cached
    storing        secrets and the size limit
    answers        what a step tells whoever runs the tools
"""
