"""What has happened that nobody recorded: the user's prompts, and the changes to the code."""

from htsm.commands.continuity.focus import Focus
from htsm.continuity import git
from htsm.continuity.map import Map
from htsm.continuity.packet import Excerpt, Situation
from htsm.core.sessions import PROMPTS, RECORDS, Mark, Prompt
from htsm.text import listed, storable

_LONGEST_PROMPT = 600
_MOST_COMMITS = 1000


def prompts(focus: Focus) -> tuple[Prompt, ...]:
    """Oldest first. A new session starts with those of the session before it."""
    return (focus.inherited(PROMPTS) or ())[::-1][: focus.layout.config.keep_prompts][::-1]


def keep_prompt(focus: Focus, text: str) -> None:
    line = storable(" ".join(text.split()))
    if len(line) > _LONGEST_PROMPT:
        # A request often follows what was pasted, so both ends are kept.
        line = f"{line[: _LONGEST_PROMPT // 2]} … {line[-_LONGEST_PROMPT // 2 + 3 :]}"
    if line and (limit := focus.layout.config.keep_prompts):
        earlier = [prompt for prompt in prompts(focus) if prompt.text != line]
        focus.publish(
            PROMPTS, (*earlier, Prompt(focus.context.runtime.head + 1, line, focus.session))[-limit:]
        )


def changed_files(focus: Focus, mark: Mark) -> list[str]:
    code = focus.code
    if not (code.in_git and code.now and (mark.tree or mark.commit)):
        return []
    files = code.changed_since(mark.tree, mark.commit, mark.dirty)
    return sorted(map(storable, code.now.files)) if files is None else files


def _commits(focus: Focus, mark: Mark) -> list[str]:
    return focus.code.commits_since(mark.commit, _MOST_COMMITS) if focus.code.in_git and mark.commit else []


def _when_map_was_committed(focus: Focus) -> Mark | None:
    """For a map that this journal did not write, such as a clone's. None if it has been edited since."""
    home, name = focus.layout.home, focus.file.name
    commit = git.last_commit_of(home, name) if focus.code.in_git else None
    return Mark(0, commit=commit) if commit and not git.changed_since(home, commit, focus.file.path) else None


def newer_than_next_action(focus: Focus) -> str:
    """Words for what has happened since the next action was recorded. Empty if nothing has."""
    action = focus.next_action(focus.file.read())
    mark = action.mark or _when_map_was_committed(focus) if action else None
    if mark is None:
        return ""
    counts = {
        "prompt": sum(prompt.entry > mark.entry for prompt in prompts(focus)),
        "changed file": len(changed_files(focus, mark)),
        "commit": len(_commits(focus, mark)),
    }
    return listed(f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)


def situation(focus: Focus, content: Map, limit: int) -> Situation:
    code = focus.code
    mark = focus.inherited(RECORDS) or _when_map_was_committed(focus)
    if mark is None:
        mark = Mark(0, commit=code.now.commit if code.in_git and code.now else None)
    files, commits = changed_files(focus, mark), _commits(focus, mark)
    ours = (*(name for name in (focus.session, focus.parent) if name),) or (None,)
    said = [
        f"{'' if it.session in ours else '(earlier session) '}{it.text}" for it in reversed(prompts(focus))
    ]
    others = focus.elsewhere(content)
    return Situation(
        code=code,
        branch=git.branch(code.top) if code.in_git else None,
        worktree=None if code.folder == code.home else storable(str(code.top)),
        newer=newer_than_next_action(focus),
        borrowed=focus.is_borrowed(content.subgoal),
        prompts=Excerpt(said, len(said)),
        files=Excerpt(files[: 2 * limit], len(files)),
        commits=Excerpt(commits[:limit], len(commits)),
        others=Excerpt(others[:limit], len(others)),
    )
