#include <stddef.h>

typedef struct {
  const char *name;
  int dynamic_shared_bytes; /* the most that a launch may ask for */
  int64_t sizes[9];         /* the grid, the block and the cluster that it declares, or zeros */
} kernel_t;

typedef struct {
  const char *pattern; /* all of its bytes or, of a splat, those of one element */
  size_t pattern_size, size;
} constant_t;
