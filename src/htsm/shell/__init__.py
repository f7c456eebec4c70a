"""What a shell line would do, as far as its text tells. Nothing is run. Start with `effects`.

effects     from a line to the commands that it runs, the files that it touches and the packages that it fetches
syntax      walking the line's tree, with its variables, folders and redirections
words       a command's options and operands
wrappers    commands that run another command, such as sudo, xargs and uv run
files       what the common file commands write
git         the same for git, and its words in a usual form
scripts     code that is given to an interpreter in the line itself
network     which commands reach another computer
packages    what a command would fetch from a registry
manifests   the packages that a project already names
"""
