-- +goose Up
-- +goose StatementBegin
CREATE FUNCTION f() RETURNS text AS $$ SELECT 'a;' $$ LANGUAGE sql;
-- +goose StatementEnd
-- +goose Down
DROP FUNCTION f;
