"""Calls to a user's own tools, and their results. The tools themselves are run elsewhere, by `htsm.gate`.

A call is decided in up to three kinds of step, each an ordinary input:

1. `BeginCall` judges it. The answer says to run the tool, or gives a refusal or a hold. It may instead ask
   for *fetches*, or say to wait for another write. Those store nothing, and the same input is put again.
2. `EndFetch` brings the result of a fetch into the cache.
3. `EndCall` brings the tool's reply, which fills the cache, and says what of it the model may see.

A *write* is stored as `running` by step 1, before its tool runs. If step 3 never comes, its outcome is
unknown, and it waits in /pending for /resolve. A *read* is stored only by step 3.

What always holds:

- While a write may be running, no other write that names or reads one of its objects is decided.
- A field that was learned before a write on its object ended is stale.
- A write that may have happened counts against a call, and never for it.
- What a thread may not read is answered exactly like what does not exist.

Start with `beginning`, then `ending` and `states`.

Before the tool runs:
    beginning      from a call to its verdict
    arguments      the arguments as rules see them, and when two calls are the same
    declared       what a tool's schema allows at each place, and its defaults
    fitting        whether a tool's rules fit its schema
    usable         whether a tool may be used at all
    grounding      whether each ID was seen, and may be read
    unlisted_keys  the keys in arguments that `ids` does not cover
    setting        the host's context, the conversation's marks, and what was said in it
    heard          whether a value stands whole in the principal's words
    open_reads     the reads that are under way, for rules over `calls`
    others         the other writes that a call must wait for, or is stopped by
    weighing       what rules and limits say, with and without the writes in doubt
    judging        rules and their texts
    limits         what a call uses of each limit
    recounting     counting the stored calls for a new limit
    refiling       filing the stored writes under the objects of new `ids`
    history        the earlier calls that rules see
    unproven       those among them that may have failed
    repeats        what a call's id stands for, and the recorded answer
    retries        calls that may repeat a write which was in doubt
    rewording      what a retry may have changed
    reruns         when an idempotent write may run again
    asking         who is asked: the principal, the operator, or both
    provenance     where a key first appeared, for whoever is asked
    approvals      requests for a yes, and their answers
    standing       approvals that cover later calls
    taking_back    a yes that is withdrawn before it is used
    edits          the operator's own values for the arguments
    pauses         the requests that a framework has shown to a person

Afterwards:
    ending         from a reply to the call's outcome
    results        one reply, with all that is worked out from it
    failures       whether it is an error, and what that says of a write
    error_shapes   what errors usually look like
    failed_writes  whether a write's result tells of its own failure
    failed_reads   answers of a read that may be errors in words of their own
    unclear        answers of a write that are no error, and no plain success
    states         the states of a write, and the moves between them
    outcomes       making those moves; writes whose outcome is unknown
    troubles       what is noted of such writes, for telling their retries
    mentions       the keys and records that `learn` finds
    echoes         what the model wrote itself
    identifying    giving a thread its principal
    learning       merging records into the cache
    text_records   the records in text that is not JSON
    key_forms      what the keys of a kind look like
    recognising    telling a record by its looks
    printed        values that Python has printed
    tables         rows whose names stand elsewhere, and values wrapped in their types
    addresses      the words by which a URI or a request may name an object
    admitting      whether the thread may see one record
    spotting       the records in one object, row or text
    surroundings   what may stay beside a list that has lost rows
    giveaways      what else can tell of a row that is hidden
    retellings     whether the rest of a reply may tell of rows that it has lost
    hiding         taking out what the thread may not read
    selectors      arguments that could forge rows
    paging         searches whose hidden rows may have pushed others off a page
    wrappings      what a tool has put into the parts of a reply
    stock_words    the words that name nobody
    news           whether an answer tells a thread anything that it does not have
    accounting     whether the gate knows whose everything that is left is

Throughout:
    agent_facts    what a coding agent's call would do
    knowledge      what is known of an object, how old that is, and what must be fetched
    sightings      which objects a thread has been shown
    keys           the names under which a tool's own key is cached, counted and locked
    storing        secrets and the size limit
    answers        what a step tells whoever runs the tools
"""
