"""`htsm serve --listen`: the gate, the commands, mail and the inspector over HTTP.

It decides nothing but who is calling, and whether their role allows the route. Start with `routes`, then `app`.

    routes      the table of routes, with the roles and the work of each
    app         taking one request from its token to its answer
    callers     who a token stands for
    oidc        the tokens of an OpenID Connect provider
    bounds      limits on bodies and rates
    problems    the refusals, as statuses and JSON
    inspector   the inspector's routes, and signing in to it
    metrics     the figures for Prometheus
    openapi     the description of the routes
    running     the calls that are under way, so that a shutdown can wait for them
    server      listening, dropping slow clients, and shutting down
"""
