/* How likely is a burglary, given who has called?
 *
 *   bnc compile ../burglary.bn --targets Burglary --observed JohnCalls,MaryCalls -o burglary.c
 *   cc -std=c99 calls.c burglary.c -lm -o calls
 *   ./calls
 */

#include <stdio.h>

#include "burglary.h"

static int report(const char *title, int john, int mary)
{
    burglary_workspace workspace;
    int codes[BURGLARY_OBSERVED];
    double answers[BURGLARY_ANSWERS];

    codes[BURGLARY_IN_JohnCalls] = john;
    codes[BURGLARY_IN_MaryCalls] = mary;
    if (burglary_infer(codes, answers, NULL, &workspace) != BURGLARY_OK) return 1;
    printf("%s: %.6f\n", title, answers[BURGLARY_OUT_Burglary + BURGLARY_IS_Burglary_true]);
    return 0;
}

int main(void)
{
    return report("John calls", BURGLARY_IS_JohnCalls_true, BURGLARY_UNKNOWN)
        || report("both call", BURGLARY_IS_JohnCalls_true, BURGLARY_IS_MaryCalls_true);
}
