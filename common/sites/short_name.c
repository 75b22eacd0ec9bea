#include "common/sites/short_name.h"

enum { MOST_NESTING = 16 };

typedef ARRAY(char) letters;

/* Reads one name from `at` up to `end`, and appends its short form to `out`. */
typedef struct {
    const char *at, *end;
    letters *out;
    size_t start; /* where in `out` this name begins */
    int nesting;
    bool saw_parameters;
    const char *trait;
} shortener;

static void shorten(shortener *self);

static bool is_word_letter(char letter)
{
    char lower = (char)(letter | 0x20);
    return (lower >= 'a' && lower <= 'z') || (letter >= '0' && letter <= '9') || letter == '_' ||
           letter == '$' || (unsigned char)letter >= 0x80;
}

static bool is_next(const shortener *self, const char *text)
{
    size_t length = strlen(text);
    return (size_t)(self->end - self->at) >= length && memcmp(self->at, text, length) == 0;
}

static bool take(shortener *self, const char *text)
{
    bool found = is_next(self, text);
    if (found)
        self->at += strlen(text);
    return found;
}

static void put_part(shortener *self, const char *text, size_t length)
{
    if (length == 0)
        return;
    ARRAY_EXTEND(*self->out, self->out->count + length);
    memcpy(self->out->items + self->out->count - length, text, length);
}

static void put(shortener *self, const char *text)
{
    put_part(self, text, strlen(text));
}

static void copy_up_to(shortener *self, const char *end)
{
    put_part(self, self->at, (size_t)(end - self->at));
    self->at = end;
}

static bool ends_with(const shortener *self, const char *text)
{
    size_t length = strlen(text);
    return self->out->count - self->start >= length &&
           memcmp(self->out->items + self->out->count - length, text, length) == 0;
}

static const char *skip_operator_symbol(const char *at, const char *end)
{
    static const char *const symbols[] = {"<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "->"};
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if ((size_t)(end - at) >= strlen(symbols[i]) && text_starts_with(at, symbols[i]))
            return at + strlen(symbols[i]);
    if (at < end && (*at == '<' || *at == '>'))
        at++;
    while (at < end && strchr("+-*/%^&|~!=,", *at) != NULL)
        at++;
    return at;
}

/* Returns what follows the bracket that closes the one at `at`. Inside parentheses a "<" or ">"
 * may be a comparison, so only those outside them count. */
static const char *skip_brackets(const char *at, const char *end)
{
    size_t angles = 0, others = 0;
    for (const char *start = at; at < end;) {
        if (at - start >= 8 && at[-1] == 'r' && memcmp(at - 8, "operator", 8) == 0 &&
            !is_word_letter(at[-9]) && (at = skip_operator_symbol(at, end)) == end)
            break;
        char letter = *at++;
        if (letter == '(' || letter == '[' || letter == '{')
            others++;
        else if ((letter == ')' || letter == ']' || letter == '}') && others > 0)
            others--;
        else if (others == 0 && letter == '<' && (at - 1 == start || at[-2] != ')'))
            angles++;
        else if (others == 0 && letter == '>' && at[-2] != '-' && angles > 0)
            angles--;
        if (angles == 0 && others == 0)
            break;
    }
    return at;
}

/* Finds `word` outside all brackets. */
static const char *find_outside(const char *at, const char *end, const char *word)
{
    while (at < end && !((size_t)(end - at) >= strlen(word) && text_starts_with(at, word)))
        at = strchr("<([{", *at) != NULL ? skip_brackets(at, end) : at + 1;
    return at < end ? at : NULL;
}

static void put_nested(shortener *self, const char *at, const char *end)
{
    shortener inner = *self;
    inner.at = at;
    inner.end = end;
    inner.start = self->out->count;
    if (inner.nesting++ < MOST_NESTING)
        shorten(&inner);
}

static void put_rust_type(shortener *self, const char *at, const char *end)
{
    static const char *const prefixes[] = {"&", "mut ", "*const ", "*mut ", "dyn "};
    shortener type = {.at = at, .end = end};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        while (take(&type, prefixes[i]))
            put(self, prefixes[i]);
    if (is_next(&type, "["))
        put(self, "[T]");
    else if (is_next(&type, "("))
        put(self, "(T)");
    else
        put_nested(self, type.at, end);
}

static void put_rust_impl(shortener *self, const char *type, const char *type_end,
                          const char *trait, const char *trait_end)
{
    self->trait = trait;
    for (const char *colons; (colons = find_outside(trait, trait_end, "::")) != NULL;)
        trait = colons + 2;
    self->out->count = self->start;
    put(self, "<");
    put_rust_type(self, type, type_end);
    put(self, " as ");
    put_nested(self, trait, trait_end);
    put(self, ">");
}

/* "<Type as Trait>", "<Type>", "<impl Trait for Type>", or template arguments. */
static void read_angles(shortener *self)
{
    const char *inside = self->at + 1, *after = skip_brackets(self->at, self->end);
    const char *end = after > inside ? after - 1 : inside, *word;
    bool is_first = self->out->count == self->start;
    if (is_next(self, "<impl ") && (word = find_outside(inside, end, " for ")) != NULL)
        put_rust_impl(self, word + 5, end, inside + 5, word);
    else if (is_first && (word = find_outside(inside, end, " as ")) != NULL)
        put_rust_impl(self, inside, word, word + 4, end);
    else if (is_first)
        put_rust_type(self, inside, end);
    else if (ends_with(self, "::"))
        self->out->count -= 2;
    self->at = after;
}

static void read_parentheses(shortener *self)
{
    if (take(self, "(anonymous namespace)::"))
        return;
    /* A function that returns a pointer to a function is named inside its return type. */
    if (self->out->count == self->start && (take(self, "(*") || take(self, "(&")))
        return;
    self->at = skip_brackets(self->at, self->end);
    self->saw_parameters = true;
    while (take(self, " const") || take(self, " volatile") || take(self, " &&") || take(self, " &"))
        continue;
    if (is_next(self, ")"))
        self->at = self->end;
}

/* Compilers number lambdas differently, and not at all in debug information. */
static void put_lambda(shortener *self, const char *after)
{
    put(self, "{lambda}");
    self->at = after;
    take(self, "::operator()");
}

static void read_braces(shortener *self)
{
    const char *after = skip_brackets(self->at, self->end);
    if (is_next(self, "{lambda")) {
        put_lambda(self, after);
    } else if (is_next(self, "{{") && after - self->at >= 4) {
        self->at++;
        copy_up_to(self, after - 1);
        self->at = after;
    } else {
        copy_up_to(self, after);
    }
}

static void read_operator(shortener *self)
{
    put(self, "operator");
    if (take(self, "\"\" ")) {
        put(self, "\"\"");
    } else if (is_next(self, " ")) { /* new, delete, or a conversion to a type */
        while (self->at < self->end && *self->at != '(') {
            if (*self->at == '<' || is_next(self, "[abi:"))
                self->at = skip_brackets(self->at, self->end);
            else if (!take(self, "__cxx11::") && !take(self, "__1::"))
                copy_up_to(self, self->at + 1);
        }
    } else {
        copy_up_to(self, skip_operator_symbol(self->at, self->end));
        if (is_next(self, " <"))
            self->at++;
    }
}

static bool is_rust_hash(const shortener *self, const char *word_end)
{
    return word_end == self->end && word_end - self->at == 17 && *self->at == 'h' &&
           strspn(self->at + 1, "0123456789abcdef") == 16 && ends_with(self, "::");
}

/* std::string, or its constructor. */
static bool is_string_class(const shortener *self, const char *word_end)
{
    return (is_next(self, "basic_string<char,") && ends_with(self, "std::")) ||
           (is_next(self, "basic_string") && word_end - self->at == 12 &&
            ends_with(self, "std::string::"));
}

static void read_word(shortener *self)
{
    const char *end = self->at;
    while (end < self->end && is_word_letter(*end))
        end++;
    if (ends_with(self, "std::") &&
        (take(self, "__cxx11::") || take(self, "__1::") || take(self, "__ndk1::")))
        return;

    if (end - self->at == 8 && end < self->end && *end != ':' && take(self, "operator")) {
        read_operator(self);
    } else if (is_next(self, "$_")) {
        put_lambda(self, end);
    } else if (is_rust_hash(self, end)) {
        self->out->count -= 2;
        self->at = end;
    } else if (is_string_class(self, end)) {
        put(self, "string");
        self->at = end;
    } else {
        copy_up_to(self, end);
    }
}

static void shorten(shortener *self)
{
    while (self->at < self->end) {
        if (is_word_letter(*self->at)) {
            read_word(self);
        } else if (*self->at == '<') {
            read_angles(self);
        } else if (*self->at == '(') {
            read_parentheses(self);
        } else if (*self->at == '{') {
            read_braces(self);
        } else if (is_next(self, "[abi:")) {
            self->at = skip_brackets(self->at, self->end);
        } else if (is_next(self, " [clone ") || is_next(self, " + ")) {
            self->at = self->end;
        } else if (take(self, " ")) { /* what came before was the return type */
            self->out->count = self->start;
            self->saw_parameters = false;
        } else {
            copy_up_to(self, self->at + 1);
        }
    }
}

short_name shorten_name(const char *function)
{
    letters text = {0};
    shortener job = {.at = function, .end = function + strlen(function), .out = &text};
    /* No demangler writes a line break, an escape code or "</", so such a name stays whole. */
    bool is_foreign = strpbrk(function, "\n\r\033") != NULL || strstr(function, "</") != NULL;
    bool is_go_method = strstr(function, ".(*") != NULL && strchr(function, ' ') == NULL;
    if (!is_foreign && !is_go_method && strpbrk(function, ":<(") != NULL)
        shorten(&job);
    if (text.count == 0)
        put(&job, function);
    *ARRAY_PUSH(text) = '\0';
    return (short_name){text.items, job.saw_parameters, job.trait};
}

const char *name_last_component(const char *name)
{
    for (const char *colons; !text_starts_with(name, "operator ") &&
                             (colons = find_outside(name, name + strlen(name), "::")) != NULL;)
        name = colons + 2;
    return name;
}
