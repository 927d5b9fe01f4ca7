
exec "$starter" "$real" "$@"
