"""The driver: a language model that operates a machine, with the rights of the model role.

A *turn* is the work on one request or one message. The model is asked small questions, each with a fresh prompt
and one JSON object as its answer:

1. A *plan*: which *steps* does the text ask for, such as a new object, a verb or a look-up?
2. For a new object, its kind's *form*: which value does the text give for each field?
3. Before a change, a *second opinion* of the words that it rests on. The change is made only if both agree.
4. For a kind that lists lookalikes, the *wish*: what does the writer want? It can stop a new object, or
   add one that the plan overlooked.

Names and values are then *grounded*: found in the text or the state, or else dropped. What is left of a step is a
*move*, which is one command or a refusal. The machine writes the reply from what happened.

Start with `driver`, then `turn` and `steps`.

    driver         `Driver`, the public class: it serves /ask and answers waiting mail
    turn           running the steps of one turn, each in one commit with the turn's progress
    outcomes       when a turn must stop, and its result
    replies        what a sender is told
    memory         the packet, the surfaces and compaction (see `continuity`)

The questions:
    planning       the plan
    parts          the parts of a request, for when a plan does not fit them
    choices        the steps that a plan may have, as a JSON Schema and as a check
    forms          a kind's form
    confirming     the second opinion
    wishes         what the writer wants: a kind, something that may be mistaken for it, or a delay
    lookalikes     what a value is, for a field that lists what may be mistaken for it
    prompt         the chat messages
    examples       worked examples, made from the machine's own kinds and verbs
    candidates     the few objects that a request is likely to be about

From a step to a move:
    steps          verbs, edits, messages and look-ups
    creating       new objects
    doubts         reasons not to make one, and what it leaves undone
    answers        asking for a missing field, and taking the answer
    moves          what a move is, and what it is grounded in
    targets        grounding the name of an object
    grounding      grounding a value
    amounts        the numbers in a text
    words          comparing words, and picking out a clause

Reaching the model:
    asking         getting one valid answer, within the model's context
    protocol       what the driver needs of a model, and the errors
    client         that, over HTTP to an OpenAI-compatible server
    completions    finding the JSON object in a server's answer
    server_errors  what a server's error means
"""
