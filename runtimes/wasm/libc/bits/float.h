/* long double is compiled as double, which spares a software floating point library. */
#define FLT_EVAL_METHOD 0
#define LDBL_TRUE_MIN __DBL_DENORM_MIN__
#define LDBL_MIN __DBL_MIN__
#define LDBL_MAX __DBL_MAX__
#define LDBL_EPSILON __DBL_EPSILON__
#define LDBL_MANT_DIG 53
#define LDBL_MIN_EXP (-1021)
#define LDBL_MAX_EXP 1024
#define LDBL_DIG 15
#define LDBL_MIN_10_EXP (-307)
#define LDBL_MAX_10_EXP 308
#define DECIMAL_DIG 17
