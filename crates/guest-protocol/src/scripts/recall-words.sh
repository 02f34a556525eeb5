#!/bin/sh
# Undoes hide-words.sh.
_sk_words='' _sk_names=''
while [ "${_sk_count:=0}" -gt 0 ]; do
    _sk_words="\"\$_sk_$_sk_count\" $_sk_words" _sk_names="_sk_$_sk_count $_sk_names"
    _sk_count=$((_sk_count - 1))
done
eval "set -- $_sk_words; unset $_sk_names _sk_count _sk_script"
