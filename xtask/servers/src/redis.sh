#!/bin/sh
exec redis-server --dir /data --protected-mode no "$@"
