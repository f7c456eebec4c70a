"""The decisions of a machine. Nothing here touches a file, a clock or a random source.

How a request becomes facts
---------------------------

A *request* is an *input* (what is asked: mint this, take this message, approve that) and its *author* (who
asks, in which role and thread). `decide(view, request, now, entropy)` answers it with a `Decision`: an
*outcome* for the author, the *facts* that say what changed, and further requests that follow from it.
Nothing is stored here. The runtime appends the facts to the journal as one *entry*, decides the further
requests in the same way, and commits them all together. One such decision is a *step*.

Take a model's `/do THE_REFUND APPROVE`:

1. `decide` opens a `Draft`, which collects facts over a read-only `View` of the state. If the request has a
   retry key that was used before, the first answer is repeated and the step ends here.
2. `work.attempt` *grounds* the action (`names.grounding`): each reference must be a known ID, or a name that
   is bound to one. THE_REFUND becomes REFUND#k3x9qa. A reference that is neither is a *pointer*.
3. Work with a pointer, or behind its author's earlier work on the same object, is *held* (`holds`). The draft
   is undone, and the facts store the work until something releases it.
4. `acting` applies each action. `rules.lifecycle` picks the transition whose role and guard allow it, or
   raises a `Refusal`, which undoes the draft. A transition that needs approval is held like a pointer.
5. The draft now has `ObjectChanged`, perhaps `DeadlineSet` for a timer, and `EffectQueued` for each handler.
   The transition's `do` and `send` are not run in this step: they are the requests that follow. If one
   of those can never be done, the runtime undoes them all and decides this request again with a *veto*.

A message takes the same path, after `mail.receiving` has dealt with its header.

What always holds:

- The state changes only by facts, so replaying them rebuilds it without running any rule.
- A piece of work runs whole or not at all.
- A rule's step is never lost: it runs, waits, or takes its transition down with it.
- Held work runs later as its first author, is grounded again, and meets the rules of that moment.
- The same view, request, time and entropy give the same decision.

Start with `decide`, then `work`.

    decide, work, acting     one step; one piece of work; one action
    inputs, facts, outcome   what goes in, and what comes out
    records, waiting, turns  the values that the state is made of
    registers, deadlines     the keys of named values, and of things that fall due
    view, draft              the state as a step reads it, and the step's changes so far
    readers                  who may see what
    search                   what a search finds
    rehearsal                what approving held work would do
    retry_keys               answering a repeated request without running it again
    origins                  giving work that is done again the ids of the first time
    restoring                what a restored copy must not trust
    effects                  the queue of deliveries and handler calls
    announcing               saying that something has begun to wait for the operator
    configuring              taking on a new environment
    sessions                 what each agent's context has to itself
    phases                   what a model may do while its context is being compacted
    names/                   concepts, grounding, minting and suggestions
    holds/                   held work and approvals
    rules/                   lifecycles, reactions and timers
    mail/                    receiving and sending
    calls/                   calls to a user's own tools, and their results
"""
