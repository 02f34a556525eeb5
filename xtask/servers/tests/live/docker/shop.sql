CREATE TABLE customers (id serial PRIMARY KEY, name text NOT NULL UNIQUE);
CREATE TABLE orders (
    id serial PRIMARY KEY,
    customer integer NOT NULL REFERENCES customers ON DELETE CASCADE,
    cents integer NOT NULL CHECK (cents > 0)
);

INSERT INTO customers (name) SELECT 'customer ' || n FROM generate_series(1, 100) n;
INSERT INTO orders (customer, cents) SELECT n % 100 + 1, 250 FROM generate_series(1, 10000) n;
