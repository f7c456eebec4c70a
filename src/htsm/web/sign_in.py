"""The page on which an operator of a service gives their token. It stands alone, since the page's files need that."""

from htsm.web.access import STYLE, STYLE_HASH, hash_of

_SCRIPT = """
const [form, field, problem] = ["form", "input", "[role=alert]"].map((each) => document.querySelector(each));
async function signIn(token) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(token)}` };
  const response = await fetch("/api/sign-in", { method: "POST", headers, referrerPolicy: "strict-origin" });
  if (!response.ok) throw new Error((await response.json()).text);
  localStorage.setItem("token", token);
  // Another query makes the browser load the page, and the hash still names the request that a link was for.
  location.replace(`/?${Date.now()}${location.hash}`);
}
form.onsubmit = (event) => {
  event.preventDefault();
  signIn(field.value.trim()).catch((error) => (problem.textContent = error.message));
};
"""
PAGE = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Sign in · htsm</title><link rel="icon" href="data:,"><style>{STYLE}</style>
<main><h1>Sign in to the inspector</h1>
<form><label>Your operator's token <input type="password" autocomplete="current-password" required autofocus></label>
<button>Sign in</button></form><p role="alert"></p>
<p>Whoever runs this machine can make you one with <code>htsm token create NAME --role operator</code>.
Your decisions are recorded under that name.</p></main><script>{_SCRIPT}</script></html>"""
POLICY = (
    f"default-src 'none'; script-src 'sha256-{hash_of(_SCRIPT)}'; style-src 'sha256-{STYLE_HASH}'; img-src data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
