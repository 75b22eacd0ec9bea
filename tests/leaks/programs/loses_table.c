/* Loses a GHashTable with a value of 100,000 bytes. */
typedef struct table table;
table *g_hash_table_new(void *hash, void *equal);
int g_hash_table_insert(table *self, const void *key, void *value);
void *g_malloc(unsigned long size);

int main(void)
{
    return !g_hash_table_insert(g_hash_table_new(0, 0), "body", g_malloc(100000));
}
