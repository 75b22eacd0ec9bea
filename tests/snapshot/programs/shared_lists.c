/* Has three lists, and two variables point to each. A list's letter on the input makes it grow, and
 * "m" hands the first list to two other variables. "k" leaves a pointer into its middle in the
 * thread's own data. Each letter is echoed. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { ENTRIES = 2000, ENTRY_BYTES = 1000 };

void **a_one, **a_two, **b_one, **b_two, **c_one, **c_two, **moved_one, **moved_two;

static __attribute__((noinline)) void **grow(void **list)
{
    for (int i = 0; i < ENTRIES; i++) {
        void **added = calloc(1, ENTRY_BYTES);
        *added = list;
        list = added;
    }
    return list;
}

int main(void)
{
    a_one = a_two = grow(NULL);
    b_one = b_two = grow(NULL);
    c_one = c_two = grow(NULL);
    for (char letter; read(0, &letter, 1) == 1;) {
        if (letter == 'a')
            a_one = a_two = grow(a_one);
        if (letter == 'b')
            b_one = b_two = grow(b_one);
        if (letter == 'c')
            c_one = c_two = grow(c_one);
        if (letter == 'm') {
            moved_one = moved_two = a_one;
            a_one = a_two = NULL;
        }
        pthread_key_t key;
        if (letter == 'k' && pthread_key_create(&key, NULL) == 0) {
            void **middle = a_one;
            for (int i = 0; i < ENTRIES / 2 && middle != NULL; i++)
                middle = *middle;
            pthread_setspecific(key, middle);
        }
        if (write(1, &letter, 1) != 1)
            return 1;
    }
    return 0;
}
