"""`htsm ui`: the inspector, a web page that shows one machine or a mesh of them.

The page, in `page/`, has no way of its own to read a machine: it runs the same commands as the prompt, and draws
their JSON results. Start with `app`.

    app            the routes: the page's files, and running a command
    server         listening on the loopback address
    access         refusing everyone but the user who has the printed address
    sign_in        the page on which an operator of `htsm serve --listen` gives their token
    progress       noticing that the machine has stopped taking mail
    mesh_folder    for a mesh: opening its machines on demand, and summing them up
"""
