#!/bin/sh
# hide-words.sh WORD...
# Runs $_sk_script in a shell whose command line shows neither it nor the words, which `pgrep -f`
# would match. They travel in variables, and recall-words.sh takes them out again.
_sk_count=0
for _sk_word; do
    _sk_count=$((_sk_count + 1))
    export "_sk_$_sk_count=$_sk_word"
done
export _sk_count _sk_script
# shellcheck disable=SC2016 # the next shell expands it
exec /bin/sh -c 'eval "$_sk_script"' sandkeep
