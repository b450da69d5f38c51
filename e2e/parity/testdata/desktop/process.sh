# Reports what a command inherits from whoever started it.
env | grep -vE '^(OFFSTAGE_[A-Z0-9_]*|DISPLAY|XAUTHORITY)=' | sed -E 's/^([^=]*)=(.*)/variable \1: [\2]/'
echo "arguments: $(printf '[%s]' "$@")"
echo "folder: $(pwd)"
echo "umask: $(umask)"
echo "limits: $(ulimit -a | tr -s ' \n' ' ')"
echo "niceness: $(nice)"
grep -E '^(SigBlk|SigIgn|Cpus_allowed_list|NoNewPrivs):' /proc/self/status | tr '\t' ' '
echo "open files: $(ls /proc/self/fd | xargs)"
echo "input: $(cat)"
echo "file 7: $(cat <&7)"
echo "cookie file: $(stat -c '%a %U' "$XAUTHORITY")"
echo "error output: apart" >&2
exit 42
