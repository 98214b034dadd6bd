// SPDX-License-Identifier: MIT
/* A library, and with -DPROGRAM its user, whose functions only share their names with rsockets'. */
#include <dlfcn.h>
#include <stdio.h>

double rbind(double top, double bottom);
const char *rread(void);

#ifdef PROGRAM
int main(void)
{
	const char *(*by_name)(void) = (typeof(by_name))dlsym(RTLD_DEFAULT, "rread");

	printf("%g %s %s\n", rbind(1, 2), rread(), by_name());
	return 0;
}
#else
double rbind(double top, double bottom)
{
	return top + bottom;
}

const char *rread(void)
{
	return "mine";
}
#endif
