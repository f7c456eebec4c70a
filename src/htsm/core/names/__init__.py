"""Names, and how they come to mean objects.

A *concept* is a name such as THE_CUSTOMER that has been mentioned, and means no object yet. To *mint* it makes
a new object, and to *bind* it chooses an existing one. Either way the name becomes a *handle* for that object.
A *pointer* is a name or an ID that some work needs and that means nothing. Each thread has its own names.

Start with `grounding`.

    grounding    what a reference means: a known ID, a handle, a respelling or a pointer
    minting      minting, binding, and declaring an outside object; these release held work
    concepts     each thread's table of names, and their expiry
    authority    who gave a name its meaning, and who may move it
    extraction   finding concepts in a narrative
    spelling     the stored form of a name, and the kind that it implies
    suggestions  what an unknown name may have meant
"""
