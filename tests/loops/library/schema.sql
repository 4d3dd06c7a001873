create table authors (id serial primary key, name text, mentor_id int references authors);
create table books (
    id serial primary key, author_id int references authors, editor_id int references authors
);
create table tags (id serial primary key);
create table books_tags (id serial primary key, book_id int references books, tag_id int references tags);
create table notes (id serial primary key, body text);
insert into authors (name, mentor_id) select 'a' || n, nullif(n + 1, 7) from generate_series(1, 6) n;
insert into books (author_id, editor_id) select n, 7 - n from generate_series(1, 6) n;
insert into tags default values;
insert into books_tags (book_id, tag_id) select id, 1 from books;
