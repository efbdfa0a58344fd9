#!/bin/sh
# Powers the instance off at its expiry, which terminates it and deletes its volumes. It needs no
# connection and no credentials. Arguments: the first expiry in Unix time, and the path prefix of
# the cluster's working folder.
deadline=$1
while :; do
    moved=$(cat "$2"*/expiry 2>/dev/null)
    case $moved in '' | *[!0-9]*) ;; *) deadline=$moved ;; esac
    [ "$(date +%s)" -ge "$deadline" ] && break
    sleep 2
done
# Not halt, which would leave the instance running and billed.
poweroff || poweroff -f
