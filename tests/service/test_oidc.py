import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from htsm.service import oidc
from tests.service.desk import RULES, ask, call_of

KEYS = {"old": rsa.generate_private_key(65537, 2048), "new": ec.generate_private_key(ec.SECP256R1())}
ALGORITHMS = {"old": "RS256", "new": "ES256"}


@pytest.fixture
def provider(stand_in):
    provider = stand_in()
    provider.published = ["old"]

    def answer(request):
        if request.path == "/.well-known/openid-configuration":
            return 200, {"issuer": provider.url, "jwks_uri": f"{provider.url}/keys"}
        keys = [
            jwt.get_algorithm_by_name(ALGORITHMS[id]).to_jwk(KEYS[id].public_key(), as_dict=True)
            | {"kid": id}
            for id in provider.published
        ]
        return 200, {"keys": keys}

    def token(kid="old", key=None, algorithm=None, **changes):
        claims = {"iss": provider.url, "aud": "desk", "exp": time.time() + 600, "email": "ana@example.com"}
        claims |= {"realm": {"roles": ["leads"]}} | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        signer = None if algorithm == "none" else key or KEYS[kid]
        return jwt.encode(claims, signer, algorithm or ALGORITHMS[kid], {"kid": kid})

    provider.answer, provider.token = answer, token
    return provider


@pytest.fixture
def desk(serve, provider):
    auth = {"issuer": provider.url, "audience": "desk", "name_claim": "email", "groups_claim": "realm.roles"}
    return serve(RULES | {"config": {"auth": auth | {"roles": {"operator": ["leads"], "app": ["shop"]}}}})


def status(desk, token):
    return ask(desk.url, "/v1/commands/status", {}, token).status


def test_claims_give_the_name_and_the_roles(desk, provider):
    app = provider.token(realm={"roles": ["shop"]})
    n = ask(desk.url, "/v1/calls/begin", {"call": call_of(150)}, app).json["verdict"]["n"]
    assert [status(desk, it) for it in (app, provider.token(realm=None), desk.tokens["operator"])] == [
        403,
        403,
        200,
    ]
    assert ask(desk.url, "/v1/commands/approve", {"n": n}, provider.token()).json["outcome"] == "done"
    assert desk.machine.log(limit=1).entries[0].by == "ana@example.com"


def test_a_token_that_is_wrong_in_any_way_is_refused(desk, provider):
    wrong = [
        {"exp": time.time() - 600}, {"exp": None}, {"nbf": time.time() + 600}, {"aud": "other"}, {"aud": None},
        {"iss": "https://other.example.com"}, {"email": None}, {"email": "a\nb"}, {"email_verified": False},
        {"key": rsa.generate_private_key(65537, 2048)}, {"algorithm": "none"}, {"kid": "new"},
        {"algorithm": "HS256", "key": "k" * 32},
    ]  # fmt: skip
    for token in [*(provider.token(**each) for each in wrong), "a.b.c", "?"]:
        assert status(desk, token) == 401
    assert status(desk, provider.token()) == 200


def test_new_keys_are_fetched_but_not_for_every_unknown_one(desk, provider, monkeypatch):
    monkeypatch.setattr(oidc, "REST", 3600)
    assert [status(desk, provider.token(kid)) for kid in ("old", "new", "new")] == [200, 401, 401]
    assert len(provider.received) == 2
    provider.published = ["new"]
    monkeypatch.setattr(oidc, "REST", 0)
    assert [status(desk, provider.token(kid)) for kid in ("new", "old")] == [200, 401]


def test_without_its_provider_nobody_gets_in_by_it(desk, provider):
    provider.answer = lambda _: (500, {})
    assert (status(desk, provider.token()), status(desk, desk.tokens["operator"])) == (503, 200)
