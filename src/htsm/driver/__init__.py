"""The driver: a language model that operates a machine, with the rights of the model role.

A *turn* is the model's work on one request or one message, and is made of *steps*. For each step the model gets
a fresh prompt, and answers with one JSON object, which becomes one command. Small models garble IDs, so the
prompt offers a few *candidates*, the objects that the step is likely to be about, each under a readable name.
A step's *form* is its shape, such as `create`, `tell` or `reply`.

Start with `driver`, then `turn` and `asking`.

    driver        `Driver`, the public class: it serves /ask and answers waiting mail
    turn          running the steps of one turn, and deciding when it is over
    asking        getting one valid step from the model
    steps         turning that step into a command
    memory        the packet, the surfaces and compaction (see `continuity`)

What the model is shown:
    prompt        the chat messages
    examples      worked examples, made from the machine's own kinds and verbs
    candidates    choosing the candidates, and matching the model's words to them
    choices       the steps that are allowed now, as a JSON Schema

Reaching the model:
    protocol      what the driver needs of a model, and the errors
    client        that, over HTTP to an OpenAI-compatible server
"""
